package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

// addJSONFlag gives cmd --json, and returns what prints a result: as JSON with the flag, and with forPeople without.
func addJSONFlag(cmd *cobra.Command) func(result any, forPeople func(*table)) error {
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	return func(result any, forPeople func(*table)) error {
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), result, "  ")
		}
		t := newTable(cmd.OutOrStdout())
		forPeople(t)
		return t.Flush()
	}
}

// printJSON also escapes the characters that JSON allows and a terminal obeys. Without an indent it prints one line.
func printJSON(out io.Writer, result any, indent string) error {
	var raw, safe strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// table lines its rows up, and makes all that it is given [printable].
type table struct {
	*tabwriter.Writer
	out *bufio.Writer // or else each cell and each gap is a system call
}

func newTable(out io.Writer) *table {
	buffered := bufio.NewWriter(out)
	return &table{tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0), buffered}
}

// Flush prints the table.
func (t *table) Flush() error { return cmp.Or(t.Writer.Flush(), t.out.Flush()) }

// row shows an empty cell as a dash.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = printable(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// line prints a sentence. The rows after it are lined up afresh.
func (t *table) line(format string, args ...any) {
	fmt.Fprintln(t, printable(fmt.Sprintf(format, args...)))
}

// section starts a further table.
func (t *table) section(headings ...any) {
	t.line("")
	t.row(headings...)
}

// moment is a time in epoch milliseconds, in the local zone, or empty for none.
func moment(millis int64) string {
	if millis <= 0 {
		return ""
	}
	return time.UnixMilli(millis).Format(time.DateTime)
}

// counted is a number and a noun that takes an s.
func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
