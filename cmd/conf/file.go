// Package conf gathers the daemon's settings from a properties file, the environment and flags,
// and prints them as a file that reads back.
package conf

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/apogee-mq/apogee/actors/settings"
)

const maxFileSize = 1 << 20

// valueParts separates a value from quotes around it and a comment after it. Java would keep both
// in the value, which is never what their writer meant.
var valueParts = regexp.MustCompile(`(?s)^(?:"(.*?)"|'(.*?)'|#.*|(.*?))(?:[\s\p{Zs}]+#.*)?$`)

// indentation covers the wide and no-break spaces of text that was copied from a web page.
var indentation = regexp.MustCompile(`(?m)^[\t\p{Zs}]+`)

// wideSeparator is what a Chinese input method types for = or :. Java would take the whole line for a key.
var wideSeparator = regexp.MustCompile(`(?m)^([\w.]+)[\t\p{Zs}]*[＝：]`)

// File reads a Java properties file, such as RocketMQ's broker.conf.
func File(path string) (settings.Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a settings file", path)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it in that encoding", path)
	}
	// The library ends a continued line at CRLF, and cannot end a file on a bare key.
	text = append(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), '\n')
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	pairs, err := loader.LoadBytes(wideSeparator.ReplaceAll(indentation.ReplaceAll(text, nil), []byte("$1=")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var source settings.Source
	for _, name := range pairs.Keys() {
		value, _ := pairs.Get(name)
		value = bare(value)
		source = append(source, settings.Assignment{Name: name, Text: value, Origin: path})
	}
	return source, nil
}

func bare(value string) string {
	return valueParts.ReplaceAllString(strings.TrimSpace(value), "$1$2$3")
}

// Print writes the command's settings as key=value lines.
func Print(out io.Writer, config settings.Config, command settings.Command, importantOnly bool) error {
	var lines strings.Builder
	for _, key := range settings.Printed(command) {
		if key.Important || !importantOnly {
			value := key.Get(config)
			if bare(value) != value {
				value = `"` + value + `"`
			}
			fmt.Fprintf(&lines, "%s=%s\n", key.Name, strings.ReplaceAll(value, `\`, `\\`))
		}
	}
	_, err := io.WriteString(out, lines.String())
	return err
}
