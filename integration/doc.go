// Package integration holds, in its folders, the black-box tests and
// benchmarks of the built binary and the library.
package integration
