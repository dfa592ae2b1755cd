package filter

import (
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// tags wants the messages whose tag is one of a set. It ignores the hashes that clients send along,
// which Go computes wrongly beyond ASCII.
type tags struct {
	names  map[string]bool
	hashes []uint16 // sorted
}

func compileTags(expression string) (Filter, error) {
	if trimmed := strings.TrimSpace(expression); trimmed == "" || trimmed == "*" {
		return nil, nil
	}
	t := &tags{names: map[string]bool{}}
	for name := range strings.SplitSeq(expression, "||") {
		// Java trims only ASCII space and control characters.
		if name = strings.TrimFunc(name, func(r rune) bool { return r <= ' ' }); name != "" {
			t.names[name] = true
			t.hashes = append(t.hashes, entry.TagHash([]byte(name)))
		}
	}
	if len(t.names) == 0 {
		return nil, remoting.Errorf(remoting.SubscriptionParseFailed, "the tag expression %.200q names no tag", expression)
	}
	slices.Sort(t.hashes)
	return t, nil
}

func (t *tags) Indexed() bool { return true }

func (t *tags) MayMatch(tagHash uint16) bool {
	_, found := slices.BinarySearch(t.hashes, tagHash)
	return found
}

func (t *tags) Matches(p record.Properties) bool { return t.names[string(p.Get(record.PropertyTags))] }
