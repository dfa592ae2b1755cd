package settings

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const (
	referencePage = "../../docs/configuration.md"
	regenerate    = "go test ./actors/settings -run TestReferencePage -update"
	marker        = "<!-- The rest of this page is generated: " + regenerate + " -->\n"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/configuration.md")

func TestReferencePageMatchesTheTable(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	require.NoError(t, err)
	prose, tables, found := strings.Cut(string(page), marker)
	require.True(t, found, "the page has lost its marker")
	if *update {
		require.NoError(t, os.WriteFile(referencePage, []byte(prose+marker+reference()), 0o644))
		return
	}
	require.Equal(t, reference(), tables, "the page is stale; run: "+regenerate)
}

func reference() string {
	var settings, guards strings.Builder
	for _, section := range Sections() {
		heading := "\n### " + section.Title + "\n\n"
		settingsHead := heading + "| Key and variable | Default | Allowed | Commands | Meaning |\n|---|---|---|---|---|\n"
		guardsHead := heading + "| Key | Passes when | Any other value asks for |\n|---|---|---|\n"
		for _, key := range section.Keys {
			if key.IsGuard() {
				fmt.Fprintf(&guards, "%s| `%s` | %s | %s |\n", guardsHead, key.Name, key.Allowed, key.Doc)
				guardsHead = ""
				continue
			}
			name := "`" + key.Name + "`"
			if key.Alias != "" {
				name += " or `" + key.Alias + "`"
			}
			fmt.Fprintf(&settings, "%s| %s<br>`%s` | %s | %s | %s | %s |\n",
				settingsHead, name, key.EnvName(), cmp.Or(key.Default, "unset"), key.Allowed, key.Commands, key.Doc)
			settingsHead = ""
		}
	}
	return "\n## Keys\n" + settings.String() + "\n## Keys that stop the start\n" + guards.String()
}

// EnvName is the key's environment variable: listenPort has APOGEE_LISTEN_PORT.
func (k Key) EnvName() string {
	name := []byte(EnvPrefix)
	previous := 'A'
	for _, r := range strings.ReplaceAll(k.Name, ".", "_") {
		if unicode.IsUpper(r) && !unicode.IsUpper(previous) {
			name = append(name, '_')
		}
		name = utf8.AppendRune(name, unicode.ToUpper(r))
		previous = r
	}
	return string(name)
}
