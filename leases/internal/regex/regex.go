// Package regex compiles each regular expression once, when it is first used. A short
// command uses few of them, and compiling them all would take longer than its work.
package regex

import (
	"regexp"
	"sync"
)

var compiled sync.Map

// Compile is regexp.Compile.
func Compile(source string) (*regexp.Regexp, error) {
	if re, ok := compiled.Load(source); ok {
		return re.(*regexp.Regexp), nil
	}
	re, err := regexp.Compile(source)
	if err == nil {
		compiled.Store(source, re)
	}
	return re, err
}

// Must is regexp.MustCompile.
func Must(source string) *regexp.Regexp {
	re, err := Compile(source)
	if err != nil {
		panic(err)
	}
	return re
}
