// Package repository checks the source tree itself: the manual's links, and
// that the linter has a rule for each package's imports. It has only tests.
package repository
