// Package manual runs the examples of the README, of docs/ and of every command's --help, as they are written.
//
// A [Walk] types them into one shell, which has an empty home directory and a network of its own with only
// loopback. So they use the default ports and store, and leave nothing behind. That needs Linux.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Clone is the top directory of the repository.
func Clone(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// Pages lists the README and the pages of docs/, by their paths in the clone.
func Pages(t testing.TB) []string {
	t.Helper()
	pages, err := fs.Glob(os.DirFS(Clone(t)), "docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	return append(pages, "README.md")
}

// Text is a page, or a part of one.
type Text string

// Page reads one of [Pages].
func Page(t testing.TB, path string) Text {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Clone(t), path))
	require.NoError(t, err)
	return Text(text)
}

// Section is what lies under a second-level heading.
func (p Text) Section(heading string) Text {
	_, section, _ := strings.Cut(string(p), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	return Text(section)
}

var codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// Blocks returns the code blocks in a language. That of printed output is empty.
func (p Text) Blocks(language string) (blocks []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(string(p), -1) {
		if block[1] == language {
			blocks = append(blocks, block[2])
		}
	}
	return blocks
}

// Commands returns those of the shell blocks.
func (p Text) Commands() []string { return Commands(strings.Join(p.Blocks("sh"), "")) }

var (
	command = regexp.MustCompile(`(?m)for .*; do\n(?s:.*?)^\s*done$|\S(?:.*\\\n)*.*`)
	comment = regexp.MustCompile(`(?m)(?:^| +)# .*`)
)

// Commands splits a script into its lines and loops, without their comments.
func Commands(script string) []string {
	return command.FindAllString(comment.ReplaceAllString(script, ""), -1)
}

var printed = regexp.MustCompile(`prints: (.*\n)`)

// Promised is what the comments of a program say that it prints.
func Promised(program string) string {
	var lines strings.Builder
	for _, match := range printed.FindAllStringSubmatch(program, -1) {
		lines.WriteString(match[1])
	}
	return lines.String()
}
