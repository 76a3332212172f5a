// Package recipes shows levee in common situations, one to a file. It is code to copy, not to import.
// docs/recipes.md is the index.
package recipes
