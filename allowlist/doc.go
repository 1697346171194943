// Package allowlist says what is let into a box: programs, environment
// variables and hosts. It only reads the host, and changes nothing.
package allowlist
