// Package recipes runs the code of docs/getting-started/recipes.md against a
// real node, and compares its output with the page's. It has only tests.
package recipes
