package remoting

import "strings"

// Names that clients build in.
const (
	TemplateTopic = "TBW102"
	RetryPrefix   = "%RETRY%"
	DLQPrefix     = "%DLQ%"
)

// Limits on names, in bytes.
const (
	MaxTopicName      = 127
	MaxGroupName      = 120
	MaxRetryTopicName = 255
)

// CheckTopicName refuses a name that no topic may have.
func CheckTopicName(name string) error {
	if strings.HasPrefix(name, RetryPrefix) || strings.HasPrefix(name, DLQPrefix) {
		return checkName("topic", name, MaxRetryTopicName)
	}
	return checkName("topic", name, MaxTopicName)
}

// CheckGroupName refuses a name that no group may have.
func CheckGroupName(name string) error { return checkName("group", name, MaxGroupName) }

func checkName(kind, name string, limit int) error {
	if name == "" || len(name) > limit {
		return Errorf(InvalidParameter, "a %s name has 1 to %d characters, not %d", kind, limit, len(name))
	}
	for i := range len(name) {
		if c := name[i]; (c|0x20)-'a' >= 26 && c-'0' > 9 && c != '%' && c != '|' && c != '_' && c != '-' {
			return Errorf(InvalidParameter, "%s name %q may hold only letters, digits and %% | _ -", kind, name)
		}
	}
	return nil
}
