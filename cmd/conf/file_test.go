package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/apogee-mq/apogee/actors/settings"
)

func loadFile(t *testing.T, text string) (settings.Config, []string, error) {
	path := filepath.Join(t.TempDir(), "broker.conf")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	source, err := File(path)
	if err != nil {
		return settings.Config{}, nil, err
	}
	return settings.Load(settings.Serve, settings.Network{}, source)
}

func TestFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "brokerName=订单\nflushDiskType=ASYNC_FLUSH\nnamesrvAddr=a:1;b:2\n"
	want := settings.Default()
	want.BrokerName, want.SyncFlush, want.NamesrvAddr = "订单", false, []string{"a:1", "b:2"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

	for form, text := range map[string]string{
		"clean":                    clean,
		"CRLF":                     replace("\n", "\r\n"),
		"CR":                       replace("\n", "\r"),
		"byte order mark":          "\ufeff" + clean,
		"mark before a comment":    "\ufeff# x\n" + clean,
		"UTF-16":                   utf16,
		"no last newline":          strings.TrimSpace(clean),
		"spaces":                   replace("\n", " \t\n  ", "=", " = "),
		"spaces from a web page":   replace("\n", "\u00a0\n\u3000"),
		"wide equals sign":         replace("=", "＝"),
		"wide colon":               replace("=", " ："),
		"UTF-8 comment":            "#所属集群名字\n" + clean,
		"GBK comment":              "#\xcb\xf9\xca\xf4\xbc\xaf\xc8\xba\n" + clean,
		"GBK ending in backslash":  "#\xd5\x5c\n" + clean,
		"comment after a value":    replace("\n", "  # 名字\n"),
		"GBK comment after value":  replace("\n", " #\xc3\xfb\xd7\xd6\n"),
		"quotes":                   replace("=", `="`, "\n", "\"\n"),
		"letter case":              replace("ASYNC_FLUSH", "Async_Flush", "brokerName", "BrokerName"),
		"continued line with CRLF": replace(";", ";\\\r\n   "),
		"written by Java":          replace(":", `\:`, "订单", `\u8BA2\u5355`),
		"repeated key":             "brokerName=old\n" + clean,
	} {
		got, warnings, err := loadFile(t, text)
		require.NoError(t, err, form)
		require.Empty(t, warnings, form)
		require.Equal(t, want, got, form)
	}
}

func TestPlaceholdersAndHashesInsideAValueStay(t *testing.T) {
	got, _, err := loadFile(t, "storePathRootDir=/data/${HOME}/#1\nbrokerName=${brokerName\n")
	require.NoError(t, err)
	require.Equal(t, "/data/${HOME}/#1", got.StorePathRootDir)
	require.Equal(t, "${brokerName", got.BrokerName)
}

func TestUnreadableFileIsRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"brokerName=\xb6\xa9\xb5\xa5":         "not UTF-8",
		"a\x00c\x00l\x00":                     "not UTF-8",
		`storePathRootDir=D:\rocketmq\store`:  "backslash",
		"\n" + `storePathRootDir=C:\users\mq`: "Line 2",
		strings.Repeat("#", maxFileSize+1):    "1 MiB",
	} {
		_, _, err := loadFile(t, text)
		require.ErrorContains(t, err, "broker.conf")
		require.ErrorContains(t, err, want)
	}
}

func TestAwkwardPathsSurvivePrinting(t *testing.T) {
	for _, root := range []string{`/a\b`, "/disk #2", "/数据/a=b:c", `/"a"`, `/"a"b #2`} {
		want := settings.DefaultIn(root)
		var printed strings.Builder
		require.NoError(t, Print(&printed, want, settings.Serve, false))
		got, warnings, err := loadFile(t, printed.String())
		require.NoError(t, err)
		require.Empty(t, warnings)
		require.Equal(t, want, got)
	}
}
