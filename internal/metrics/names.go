package metrics

import (
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/levee/levee"
)

// Names returns the caches' names, in order, or an error unless each can be the value of CacheLabel.
func Names[C interface{ Stats() levee.Stats }](caches []C) ([]string, error) {
	names := make([]string, len(caches))
	taken := make(map[string]bool, len(caches))
	for i, cache := range caches {
		if v := reflect.ValueOf(cache); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return nil, fmt.Errorf("cache %d of %d is nil", i+1, len(caches))
		}
		name := cache.Stats().Name
		switch {
		case name == "":
			return nil, fmt.Errorf("cache %d of %d has no Options.Name to label its metrics", i+1, len(caches))
		case !utf8.ValidString(name):
			return nil, fmt.Errorf("the Options.Name %q is not valid UTF-8", name)
		case taken[name]:
			return nil, fmt.Errorf("two caches have the Options.Name %q", name)
		}
		names[i], taken[name] = name, true
	}
	return names, nil
}
