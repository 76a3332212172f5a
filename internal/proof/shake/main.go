// Shake is go test with a chance to be descheduled before every statement of the cache, its guard and its store. A race
// whose window is a few instructions wide then shows within seconds, even on one core.
//
// Run it in the module's root, with the arguments of go test.
package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/levee/levee/internal/proof/overlay"
)

// yielder now and then steps aside for long enough that other goroutines finish whole calls.
const yielder = `

import (
	"math/rand/v2"
	"runtime"
)

func shakeYield() {
	if rand.N(64) == 0 {
		for range 1 << (2 * rand.N(4)) {
			runtime.Gosched()
		}
	}
}
`

func main() {
	log.SetFlags(0)
	files := map[string]string{}
	for _, dir := range []string{".", "internal/admit", "internal/store"} {
		if err := shakePackage(dir, files); err != nil {
			log.Fatal(err)
		}
	}
	if err := overlay.Test(files, os.Stdout, os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}

func shakePackage(dir string, files map[string]string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
		if err != nil {
			return err
		}
		// Each call goes on its statement's line, so that stack traces stay right.
		for _, offset := range slices.Backward(statementOffsets(file)) {
			source = slices.Insert(source, offset, []byte("shakeYield(); ")...)
		}
		files[path] = string(source)
		files[filepath.Join(dir, "shake_yield.go")] = "package " + file.Name.Name + yielder
	}
	return nil
}

func statementOffsets(file *ast.File) (offsets []int) {
	for node := range ast.Preorder(file) {
		var body []ast.Stmt
		switch node := node.(type) {
		case *ast.BlockStmt:
			body = node.List
		case *ast.CaseClause:
			body = node.Body
		case *ast.CommClause:
			body = node.Body
		}
		for _, statement := range body {
			switch statement.(type) {
			case *ast.CaseClause, *ast.CommClause:
			default:
				offsets = append(offsets, int(statement.Pos()-file.FileStart))
			}
		}
	}
	slices.Sort(offsets)
	return offsets
}
