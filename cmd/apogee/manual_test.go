package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandLineInTheManualIsAccepted(t *testing.T) {
	script := regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```$")
	invocation := regexp.MustCompile(`(?m)(?:^|[|&]) *apogee ((?:'[^']*'|"[^"]*"|[^\n#|&<>])*)`)
	word := regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	unquote := strings.NewReplacer(`'`, "", `"`, "", "$n", "1")

	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	checked := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		scripts := strings.ReplaceAll(strings.Join(script.FindAllString(string(text), -1), "\n"), "\\\n", " ")
		for _, line := range invocation.FindAllStringSubmatch(scripts, -1) {
			var args []string
			for _, arg := range word.FindAllString(line[1], -1) {
				args = append(args, unquote.Replace(arg))
			}
			assert.NoError(t, parseOnly(args), "%s: apogee %s", filepath.Base(page), line[1])
			checked++
		}
	}
	require.Greater(t, checked, len(pages))
	require.Error(t, parseOnly([]string{"topic", "lst"}))
	require.Error(t, parseOnly([]string{"dlq", "redrive", "g", "--speed=1"}))
}

func parseOnly(args []string) error {
	root := newRootCommand()
	root.InitDefaultCompletionCmd(args...)
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if cmd.HasSubCommands() {
		return cobra.NoArgs(cmd, cmd.Flags().Args())
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
