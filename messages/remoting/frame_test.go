package remoting

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const javaSendHeader = `{"code":310,"extFields":{"a":"producers","b":"orders","c":"TBW102","d":"4","e":"3","f":"0",` +
	`"g":"1700000000000","h":"7","i":"TAGS\u0001caf\u00e9 \ud83d\ude00\u0002","j":"0","k":"false","m":"true"},` +
	`"flag":0,"language":"JAVA","opaque":42,"serializeTypeCurrentRPC":"JSON","version":515}`

func framed(headerType byte, header string) []byte {
	b := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	return append(binary.BigEndian.AppendUint32(b, uint32(headerType)<<24|uint32(len(header))), header...)
}

func TestJavaSendDecodesWithoutAllocating(t *testing.T) {
	var f Frame
	var h SendHeader
	b := framed(0, javaSendHeader)
	require.NoError(t, f.Decode(b))
	require.NoError(t, h.Decode(f.Fields))
	require.Equal(t, Head{Code: SendMessageV2, Opaque: 42}, f.Head)
	require.Equal(t, LanguageJava, f.Language)
	require.Equal(t, SendHeader{
		Group: []byte("producers"), Topic: []byte("orders"), TemplateTopic: []byte("TBW102"), Properties: []byte("TAGS\x01café 😀\x02"),
		BornTime: 1700000000000, TemplateQueues: 4, QueueID: 3, Flag: 7, MaxReconsumeTimes: -1, Batch: true,
	}, h)
	require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = f.Decode(b), h.Decode(f.Fields) }))
}

func TestBinaryHeaderLayout(t *testing.T) {
	want := framed(1, "\x00\x0b\x09\x02\x03\x00\x00\x00\x05\x00\x00\x00\x02\x00\x00\x00\x01r\x00\x00\x00\x09\x00\x01k\x00\x00\x00\x02vv")
	command := Command{Code: PullMessage, Remark: "r", Fields: map[string]string{"k": "vv"}}
	require.Equal(t, want, command.Append(nil, Head{Opaque: 5, Flag: FlagOneWay, Binary: true}))
}

func TestCommandsRoundTripAndClonesOwnTheirBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Command{
			Code: int32(rapid.Int16().Draw(t, "code")), Remark: rapid.String().Draw(t, "remark"),
			Fields: rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "fields"), Body: []byte(rapid.String().Draw(t, "body")),
		}
		head := Head{Code: c.Code, Opaque: rapid.Int32().Draw(t, "opaque"), Flag: rapid.Int32().Draw(t, "flag"), Binary: rapid.Bool().Draw(t, "binary")}
		b := c.Append([]byte("before"), head)[len("before"):]
		total, bodyAt, err := Sizes(b)
		require.NoError(t, err)
		require.Len(t, b, total)
		require.True(t, head.Binary || json.Valid(b[PrefixSize:bodyAt]))

		var decoded Frame
		require.NoError(t, decoded.Decode(b))
		f := decoded.Clone()
		clear(b)
		require.NoError(t, decoded.Decode(framed(0, javaSendHeader)))
		require.Equal(t, head, f.Head)
		require.Equal(t, c, Command{Code: f.Code, Remark: string(f.Remark), Fields: f.Fields.Map(), Body: f.Body})
	})
}

func TestMalformedFramesNameTheirFault(t *testing.T) {
	for cause, b := range map[string][]byte{
		"only 3 bytes":          {0, 0, 0},
		"header type 2":         framed(2, "{}"),
		"in a frame of 4":       {0, 0, 0, 0, 0, 0, 0, 0},
		"limit of 1048576":      {0, 0xFF, 0, 0, 0, 0x10, 0, 1},
		"cut short":             framed(0, "{}")[:9],
		"runs past its end":     framed(1, strings.Repeat("\x00", 13)+"\xff\xff\xff\xff"),
		"a 32-bit integer":      framed(0, `{"opaque":2147483648}`),
		"a closing quote":       framed(0, `{"remark":"a\"`),
		"an escape":             framed(0, `{"remark":"\u12"}`),
		"the end":               framed(0, `{}{}`),
		"limit of 32":           framed(0, `{"x":`+strings.Repeat("[", 100_000)),
		"limit of 256 header f": framed(0, `{"extFields":{`+strings.Repeat(`"k":"v",`, MaxFields)+`"k":"v"}}`),
	} {
		err := new(Frame).Decode(b)
		require.ErrorIs(t, err, ErrMalformed, cause)
		require.ErrorContains(t, err, cause)
	}
}

func TestEveryReaderTakesTheLastOfARepeatedField(t *testing.T) {
	var f Frame
	var h SendHeader
	require.NoError(t, f.Decode(framed(0, `{"extFields":{"topic":"first","topic":"last"}}`)))
	require.NoError(t, h.Decode(f.Fields))
	require.Equal(t, []string{"last", "last", "last"}, []string{string(f.Fields.Get("topic")), f.Fields.Map()["topic"], string(h.Topic)})
}

func TestFieldReaderNamesTheFirstBadField(t *testing.T) {
	fields := Fields{{[]byte("n"), []byte("-5")}, {[]byte("big"), []byte("2147483648")}, {[]byte("yes"), []byte("TRUE")}}
	r := fields.Reader()
	require.Equal(t, []any{int32(-5), int64(2147483648), int32(9), true}, []any{r.Int32("n"), r.Int64("big"), r.Int32Or("absent", 9), r.BoolOr("yes", false)})
	require.NoError(t, r.Err())
	r.Int32("big")
	r.String("absent")
	require.ErrorContains(t, r.Err(), "big")
	require.EqualValues(t, InvalidParameter, StatusOf(fmt.Errorf("wrapped: %w", r.Err())))
}

func TestNames(t *testing.T) {
	for c := range byte(255) {
		legal := strings.IndexByte("%|_-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", c) >= 0
		require.Equal(t, legal, CheckTopicName(string([]byte{c})) == nil, "byte %d", c)
	}
	for prefix, limit := range map[string]int{"t": MaxTopicName, RetryPrefix: MaxRetryTopicName, DLQPrefix: MaxRetryTopicName} {
		longest := prefix + strings.Repeat("x", limit-len(prefix))
		require.NoError(t, CheckTopicName(longest))
		require.ErrorContains(t, CheckTopicName(longest+"x"), strconv.Itoa(limit))
	}
	require.Error(t, CheckGroupName(""))
}

func FuzzParseIntAgreesWithStrconv(f *testing.F) {
	for _, seed := range []string{"", "0", "-1", "+1", "1x", "999999999999999999", "9223372036854775807", "9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		n, ok := ParseInt([]byte(text))
		require.Equal(t, err == nil, ok)
		require.Equal(t, want, n)
	})
}

func FuzzDecodedFramesEncodeAgain(f *testing.F) {
	f.Add(framed(0, javaSendHeader))
	f.Add(Command{Remark: "r", Fields: map[string]string{"topic": "t"}, Body: []byte("b")}.Append(nil, Head{Binary: true}))
	f.Fuzz(func(t *testing.T, b []byte) {
		var first, second Frame
		if err := first.Decode(b); err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		_ = new(SendHeader).Decode(first.Fields)
		command := func(f *Frame) Command {
			return Command{Code: f.Code, Remark: string(f.Remark), Fields: f.Fields.Map(), Body: f.Body}
		}
		require.NoError(t, second.Decode(command(&first).Append(nil, first.Head)))
		require.Equal(t, first.Head, second.Head)
		require.Equal(t, command(&first), command(&second))
	})
}

// standardHeader reads a header with encoding/json. It is not ok unless the header is one that a client could mean.
func standardHeader(text []byte) (head Head, remark string, fields map[string]string, ok bool) {
	var members map[string]json.RawMessage
	if !utf8.Valid(text) || json.Unmarshal(text, &members) != nil || members == nil ||
		bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) >= MaxJSONDepth || bytes.Count(text, []byte(":")) > MaxFields {
		return head, "", nil, false
	}
	tokens, count := json.NewDecoder(bytes.NewReader(text)), 0
	for _, _ = tokens.Token(); tokens.More(); count++ {
		_, _ = tokens.Token()
		_ = tokens.Decode(new(json.RawMessage))
	}
	fields, ok = map[string]string{}, count == len(members)
	for key, into := range map[string]any{
		"code": &head.Code, "opaque": &head.Opaque, "flag": &head.Flag, "version": new(int32),
		"language": new(string), "remark": &remark, "extFields": &fields,
	} {
		if raw, present := members[key]; present {
			ok = ok && !bytes.Contains(raw, []byte("null")) && json.Unmarshal(raw, into) == nil
		}
	}
	return head, remark, fields, ok
}

func FuzzJSONHeaderAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		javaSendHeader, ` { "x" : [ 1.5e+3 , { "y" : null } , true ] , "c\u006fde" : -7 } `,
		`{"remark":"\ud800 \udc00\ud800\ud800\udc00\"\\\/\b\f\n\r\t","extFields":{"":""}}`,
	} {
		_, _, _, ok := standardHeader([]byte(seed))
		require.True(f, ok, seed)
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var frame Frame
		err := frame.Decode(framed(0, string(text)))
		if head, remark, fields, ok := standardHeader(text); ok {
			require.NoError(t, err)
			require.Equal(t, head, frame.Head)
			require.Equal(t, remark, string(frame.Remark))
			require.Equal(t, fields, frame.Fields.Map())
		}
	})
}

func BenchmarkDecodeSend(b *testing.B) {
	var f Frame
	var h SendHeader
	for frame := framed(0, javaSendHeader); b.Loop(); {
		_, _ = f.Decode(frame), h.Decode(f.Fields)
	}
}
