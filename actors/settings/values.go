package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// typed builds the value of one field from its parser and printer.
func typed[T any](field func(*Config) *T, allowed string, parse func(string) (T, error), format func(T) string) Value {
	return Value{
		Allowed: allowed,
		parse: func(c *Config, text string) error {
			parsed, err := parse(text)
			if err == nil {
				*field(c) = parsed
			}
			return err
		},
		print: func(c *Config) string { return format(*field(c)) },
	}
}

func verbatim(text string) string { return text }

func decimal[T int | int32 | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func pick(words []string, text string) (string, error) {
	at := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
	if at < 0 {
		return "", errNotAllowed
	}
	return words[at], nil
}

func oneOf(field func(*Config) *string, words ...string) Value {
	return typed(field, strings.Join(words, ", "), func(text string) (string, error) { return pick(words, text) }, verbatim)
}

// either is a choice between two words, kept as whether it is the first.
func either(field func(*Config) *bool, yes, no string) Value {
	return typed(field, yes+", "+no, func(text string) (bool, error) {
		word, err := pick([]string{yes, no}, text)
		return word == yes, err
	}, func(on bool) string {
		if on {
			return yes
		}
		return no
	})
}

func boolean(field func(*Config) *bool) Value {
	value := either(field, "true", "false")
	value.Switch = true
	return value
}

func parseInteger[T int | int32 | int64](text string, least, most T) (T, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < int64(least) || n > int64(most) {
		return 0, errNotAllowed
	}
	return T(n), nil
}

func integer[T int | int32](field func(*Config) *T, least, most T) Value {
	return typed(field, fmt.Sprintf("%d to %d", least, most), func(text string) (T, error) { return parseInteger(text, least, most) }, decimal)
}

func size[T int | int64](field func(*Config) *T, least, most T) Value {
	allowed := fmt.Sprintf("a size, %s to %s", humanize.IBytes(uint64(least)), humanize.IBytes(uint64(most)))
	return typed(field, strings.ReplaceAll(allowed, ".0", ""), func(text string) (T, error) {
		// As for the JVM's own options, 4m and 4MB mean 4 MiB.
		number := strings.TrimRight(strings.ToLower(text), "ib")
		if strings.TrimRight(number, "kmgtp") != number {
			number += "ib"
		}
		n, err := humanize.ParseBytes(number)
		// The library drops commas, which would make 1,5G ten times too large.
		if err != nil || strings.Contains(text, ",") || n < uint64(least) || n > uint64(most) {
			return 0, errNotAllowed
		}
		if n != 0 && strings.Contains(number, ".") && !strings.HasSuffix(number, "ib") {
			return 0, errNotAllowed
		}
		return T(n), nil
	}, decimal)
}

// label is a name that clients and tools see.
func label(field func(*Config) *string) Value {
	const longest = 127
	return typed(field, "a name of up to 127 bytes, without spaces", func(text string) (string, error) {
		if text == "" || len(text) > longest || strings.ContainsFunc(text, unicode.IsSpace) {
			return "", errNotAllowed
		}
		return text, nil
	}, verbatim)
}

func path(field func(*Config) *string) Value { return typed(field, "a path", parsePath, verbatim) }

// parsePath makes a path absolute, so that it means the same in every message and after a restart.
func parsePath(text string) (string, error) {
	if text == "" || strings.Contains(text, "\t") {
		return "", errNotAllowed
	}
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot find %q: %w; set a full path", text, err)
		}
		text = home + text[1:]
	}
	return filepath.Abs(text)
}

// list splits at the separators that people put between items.
func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == ',' || unicode.IsSpace(r) })
}

func join[T any](items []T, separator string, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, separator)
}
