module github.com/levee/levee/examples

go 1.26.0

require github.com/levee/levee v0.0.0

replace github.com/levee/levee => ../
