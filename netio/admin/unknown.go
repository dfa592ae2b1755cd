package admin

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// UnknownError means that no broker has the thing asked for.
type UnknownError struct {
	Kind, Name string
	Similar    string // a name that exists and may have been meant
}

func (e *UnknownError) Error() string {
	text := fmt.Sprintf("there is no %s %.300q", e.Kind, e.Name)
	if e.Similar != "" {
		text += fmt.Sprintf("; did you mean %q?", e.Similar)
	}
	return text
}

func newUnknownError(kind, name string, known []string) error {
	unknown, least := &UnknownError{Kind: kind, Name: name}, min(len(name)/2, 3)
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least && candidate != name {
			unknown.Similar, least = candidate, distance
		}
	}
	return unknown
}
