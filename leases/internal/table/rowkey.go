package table

import "strings"

var (
	keyEscaper   = strings.NewReplacer("%", "%25", "/", "%2F")
	keyUnescaper = strings.NewReplacer("%25", "%", "%2F", "/")
)

// joinKey names a row by the values of its key columns. A single value is the name as it is.
func joinKey(values []string) string {
	if len(values) == 1 {
		return values[0]
	}
	escaped := make([]string, len(values))
	for i, value := range values {
		escaped[i] = keyEscaper.Replace(value)
	}
	return strings.Join(escaped, "/")
}

// splitKey undoes joinKey. It accepts only the spelling that joinKey produces, so that a
// row has just one name, and so one Entry.Sum.
func splitKey(name string, columns int) (values []string, ok bool) {
	if columns == 1 {
		return []string{name}, true
	}
	for part := range strings.SplitSeq(name, "/") {
		values = append(values, keyUnescaper.Replace(part))
	}
	return values, len(values) == columns && joinKey(values) == name
}
