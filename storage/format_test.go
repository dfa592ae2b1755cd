package storage_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

func hexBlock(data []byte) string {
	var lines []string
	for line := range slices.Chunk(data, 16) {
		lines = append(lines, fmt.Sprintf("% x\n", line))
	}
	return "```\n" + strings.Join(lines, "") + "```"
}

func TestFormatPageShowsTheBytesThatAreWritten(t *testing.T) {
	const manifest = `{"format":1,"logId":"1","checksum":304476159}`
	b := newBench(t, faultdisk.New(0), "/store")
	b.put("manifest.json", []byte(manifest))
	b.mustOpen().commit(putTopic(nil, "A"))
	first := b.end()
	b.send("A", "hi")
	b.checkpoint()
	im, end := b.image(), b.end()
	log := im[im.in("commitlog")[0]]

	page, err := os.ReadFile("FORMAT.md")
	require.NoError(t, err)
	for _, example := range []string{
		manifest, hexBlock(log[:first]), hexBlock(log[first:end]),
		hexBlock(im[im.in("snapshot")[0]][:55]), hexBlock(im[im.in("consumequeue")[0]]), hexBlock(im[im.in("index")[0]]),
	} {
		if !strings.Contains(string(page), example) {
			t.Errorf("FORMAT.md lacks:\n%s", example)
		}
	}
}
