package record

import (
	"bytes"
	"encoding/hex"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func example() Message {
	return Message{
		Topic: []byte("t"), Body: []byte("123456789"), Properties: Properties("k\x01v"), QueueID: 3, Flag: 4, SysFlag: FlagCompressed,
		BornTime: 5, BornHost: netip.MustParseAddrPort("127.0.0.2:6"), StoreHost: netip.MustParseAddrPort("127.0.0.1:10911"),
		ReconsumeTimes: 7, PreparedPosition: 8,
	}
}

func TestLayout(t *testing.T) {
	m := example()
	r := Record(m.Append(nil))
	r.Stamp(0xA, 0xB, 0xC)
	want := "00000068 daa320a7 4bf43926 00000003 00000004 000000000000000b 000000000000000a 00000001 0000000000000005 " +
		"7f000002 00000006 000000000000000c 7f000001 00002a9f 00000007 0000000000000008 00000009 313233343536373839 01 74 0003 6b0176"
	require.Equal(t, strings.ReplaceAll(want, " ", ""), hex.EncodeToString(r))
}

func TestMessagesRoundTrip(t *testing.T) {
	hosts := rapid.SampledFrom([]netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:65535"), netip.MustParseAddrPort("[::1]:1")})
	rapid.Check(t, func(t *rapid.T) {
		m := example()
		m.Topic = bytes.Repeat([]byte("t"), rapid.SampledFrom([]int{1, 127, 128, 255}).Draw(t, "topic"))
		m.Body, m.Properties = []byte(rapid.String().Draw(t, "body")), Properties(rapid.String().Draw(t, "properties"))
		m.BornHost, m.StoreHost, m.SysFlag = hosts.Draw(t, "born"), hosts.Draw(t, "store"), rapid.Int32().Draw(t, "sysFlag")
		b := append(m.Append([]byte("before")), "after"...)[len("before"):]
		r, rest, err := Cut(b)
		require.NoError(t, err)
		require.Equal(t, "after", string(rest))
		require.Equal(t, r, At(b))
		require.LessOrEqual(t, len(r), m.MaxSize())

		unstamped := bytes.Clone(r[StampedSize:])
		r.Stamp(-1, -2, -3)
		require.Equal(t, unstamped, []byte(r[StampedSize:]))
		require.Equal(t, []int64{-1, -2, -3}, []int64{r.Position(), r.QueueOffset(), r.StoreTime()})
		require.Equal(t, BodyCRC(m.Body), r.BodyCRC())
		got := r.Message()
		require.Equal(t, m.SysFlag|FlagBornIPv6|FlagStoreIPv6, got.SysFlag|FlagBornIPv6|FlagStoreIPv6)
		got.SysFlag = m.SysFlag
		require.Equal(t, m, got)

		_, _, err = Cut(r[:rapid.IntRange(0, len(r)-1).Draw(t, "cut")])
		require.ErrorIs(t, err, ErrMalformed)
	})
}

func FuzzCut(f *testing.F) {
	m := example()
	f.Add(m.Append(nil))
	m.Topic, m.BornHost = make([]byte, 200), netip.MustParseAddrPort("[::1]:1")
	f.Add(m.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		r, rest, err := Cut(b)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		require.Len(t, b, len(r)+len(rest))
		m := r.Message()
		again, _, err := Cut(m.Append(nil))
		require.NoError(t, err)
		require.Equal(t, m, again.Message())
	})
}

func FuzzCutBatchItem(f *testing.F) {
	item := BatchItem{Flag: 3, Body: []byte("body"), Properties: Properties("k\x01v")}
	got, rest, err := CutBatchItem(item.Append(item.Append(nil)))
	require.NoError(f, err)
	require.Equal(f, item, got)
	require.Equal(f, item.Append(nil), rest)
	f.Add(rest)
	f.Add(rest[:len(rest)-1])
	f.Fuzz(func(t *testing.T, b []byte) {
		item, rest, err := CutBatchItem(b)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		const ignored = 12 // size, magic and checksum
		require.Equal(t, b[ignored:len(b)-len(rest)], item.Append(nil)[ignored:])
	})
}

func FuzzProperties(f *testing.F) {
	f.Add("a\x011\x02\x02b\x01\x02\x01c\x02a\x012\x01x\x02TAGS\x01old")
	f.Fuzz(func(t *testing.T, text string) {
		collect := func(p Properties) map[string]string {
			all := map[string]string{}
			for name, value := range p.All() {
				all[string(name)] = string(value)
			}
			return all
		}
		p, want := Properties(text), map[string]string{}
		for pair := range strings.SplitSeq(text, "\x02") {
			if name, value, _ := strings.Cut(pair, "\x01"); name != "" && value != "" {
				want[name] = value
			}
		}
		require.Equal(t, want, collect(p))
		for name := range maps.Keys(want) {
			require.Equal(t, want[name], string(p.Get(name)))
		}
		want[PropertyTags] = "new"
		require.Equal(t, want, collect(p.With(PropertyTags, "new")))
		require.Equal(t, want, collect(p.Add(PropertyTags, []byte("new"))))
	})
}

func TestIDs(t *testing.T) {
	for host, id := range map[string]string{
		"127.0.0.1:10911": "7F00000100002A9F0000000000000ABC",
		"[::1]:10911":     "0000000000000000000000000000000100002A9F0000000000000ABC",
	} {
		require.Equal(t, id, string(AppendID(nil, netip.MustParseAddrPort(host), 0xABC)))
		broker, position, err := ParseID(id)
		require.NoError(t, err)
		require.Equal(t, host, broker.String())
		require.EqualValues(t, 0xABC, position)
		_, _, err = ParseID(id[2:])
		require.Error(t, err)
	}
}
