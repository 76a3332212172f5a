// Package proof holds the randomised checks of levee's promises, which use nothing but the public API. They are all
// tests; see docs/testing.md.
package proof
