package main

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/workload"
)

const traceSuffix = ".u32.gz"

func readFolder(folder string, names cli.Choice) ([]trace, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	readme, err := os.ReadFile(filepath.Join(folder, "README.md"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listed, err := listedCapacities(string(readme))
	if err != nil {
		return nil, fmt.Errorf("README.md: %w", err)
	}
	var traces []trace
	for _, file := range files {
		name, isTrace := strings.CutSuffix(file.Name(), traceSuffix)
		if !isTrace || !names.Has(name) {
			continue
		}
		t := trace{name: name, capacities: listed[name]}
		if t.keys, err = readKeys(filepath.Join(folder, file.Name())); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		if t.capacities == nil {
			distinct := len(slices.Compact(slices.Sorted(slices.Values(t.keys))))
			t.capacities = []int{max(distinct/100, 1), max(distinct/10, 2)}
		}
		traces = append(traces, t)
	}
	if len(traces) == 0 && len(names) == 0 {
		return nil, fmt.Errorf("%s has no *%s file", folder, traceSuffix)
	}
	return traces, nil
}

func readKeys(path string) ([]uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 || len(data)%4 != 0 {
		return nil, fmt.Errorf("%d bytes are not one or more uint32 keys", len(data))
	}
	return workload.Keys(len(data)/4, func(i int) uint32 { return binary.LittleEndian.Uint32(data[4*i:]) }), nil
}

// listedCapacities reads the Markdown tables that have the columns "file" and "capacities".
func listedCapacities(readme string) (map[string][]int, error) {
	listed := map[string][]int{}
	fileColumn, capacityColumn := -1, -1
	for line := range strings.Lines(readme) {
		cells := strings.Split(line, "|")
		for i, cell := range cells {
			cells[i] = strings.Trim(cell, " \t\r\n`")
		}
		switch {
		case fileColumn < 0 || capacityColumn < 0 || len(cells) <= max(fileColumn, capacityColumn):
			fileColumn, capacityColumn = slices.Index(cells, "file"), slices.Index(cells, "capacities")
		case strings.Trim(cells[capacityColumn], "-:") != "":
			capacities, err := parseCapacities(strings.Split(strings.ReplaceAll(cells[capacityColumn], ",", ""), ";"))
			if err != nil {
				return nil, err
			}
			listed[strings.TrimSuffix(cells[fileColumn], traceSuffix)] = capacities
		}
	}
	return listed, nil
}

func parseCapacities(texts []string) (capacities []int, _ error) {
	for _, text := range texts {
		capacity, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || capacity < 1 {
			return nil, fmt.Errorf("capacity %q is not a positive number", text)
		}
		capacities = append(capacities, capacity)
	}
	return capacities, nil
}
