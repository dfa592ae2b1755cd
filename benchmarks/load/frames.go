package load

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	tagPrefix     = "Tag"
	classProperty = "class"

	// firstOpaque makes every opaque ten digits long, so that all of a run's sends have one size.
	firstOpaque  = 1_000_000_000
	opaqueDigits = 10
	millisDigits = 13
)

// part is a piece of a send that differs from one to the next.
type part int

const (
	partOpaque part = iota
	partTopic
	partQueue
	partBorn
	partDue
	partKey
	partTag
	partClass
	partBody
	parts
)

// sendTemplate is a send as the Java client encodes it, and where each part lies.
type sendTemplate struct {
	*run
	shape
	frame                    []byte
	at                       [parts]int // 0 for a part that it lacks
	stride                   int        // from one message of a batch to the next
	topicDigits, queueDigits int
}

// newSendTemplate finds each part by encoding the send again with only that part changed.
func newSendTemplate(r *run, b *broker, s shape) *sendTemplate {
	t := &sendTemplate{run: r, shape: s, topicDigits: digitsOf(r.Topics - 1), queueDigits: digitsOf(r.Queues - 1)}
	t.frame, t.stride = t.encode(b, parts)
	for p := range parts {
		changed, _ := t.encode(b, p)
		for i := range changed {
			if changed[i] != t.frame[i] {
				t.at[p] = i
				break
			}
		}
	}
	return t
}

func (t *sendTemplate) encode(b *broker, changed part) (frame []byte, stride int) {
	blank := func(p part, size int) string {
		if p == changed {
			return strings.Repeat("2", size)
		}
		return strings.Repeat("1", size)
	}
	var properties record.Properties
	add := func(name, value string) { properties = properties.Add(name, []byte(value)) }
	add(record.PropertyUniqKey, fmt.Sprintf("%016X", t.id)+blank(partKey, keySize/2))
	add("WAIT", "true")
	properties = append(properties, t.properties...)
	add(record.PropertyTags, tagPrefix+blank(partTag, 1))
	sysFlag := 0
	switch {
	case t.kind == transactional:
		add("TRAN_MSG", "true")
		add("PGROUP", t.group)
		sysFlag = record.FlagPrepared
	case t.kind == timed:
		add("TIMER_DELIVER_MS", blank(partDue, millisDigits))
	case t.filter != nil:
		add(classProperty, blank(partClass, 1))
		add("region", "west")
	}
	opaque, _ := strconv.Atoi(blank(partOpaque, 1))
	head := remoting.Head{Code: remoting.SendMessageV2, Opaque: int32(opaque * firstOpaque), Binary: t.Binary}
	body := []byte(blank(partBody, t.bodySize))
	if t.Batch > 1 {
		item := record.BatchItem{Body: body, Properties: properties}.Append(nil)
		head.Code, body, stride = remoting.SendBatchMessage, bytes.Repeat(item, t.Batch), len(item)
		properties = record.Properties{}.Add("WAIT", []byte("true"))
	}

	var e remoting.Encoder
	e.Begin(nil, head, "")
	for i, value := range []string{
		t.group, t.group + "_" + blank(partTopic, t.topicDigits), remoting.TemplateTopic, "4", blank(partQueue, t.queueDigits),
		strconv.Itoa(sysFlag), blank(partBorn, millisDigits), "0", string(properties), "0", "false", "", strconv.FormatBool(t.Batch > 1), b.name,
	} {
		if value != "" {
			e.String(string(rune('a'+i)), value)
		}
	}
	t.addSignatureFields(&e)
	return append(asJava(e.End(len(body)), head, len(body)), body...), stride
}

// asJava gives a header the Java client's language and, in JSON, its keys and their order.
func asJava(encoded []byte, head remoting.Head, bodySize int) []byte {
	if head.Binary {
		encoded[remoting.PrefixSize+2] = byte(remoting.LanguageJava)
		return encoded
	}
	_, fields, _ := bytes.Cut(encoded[:len(encoded)-1], []byte(`"extFields":`))
	header := fmt.Sprintf(`{"code":%d,"extFields":%s,"flag":0,"language":"JAVA","opaque":%d,"serializeTypeCurrentRPC":"JSON","version":%d}`,
		head.Code, fields, head.Opaque, remoting.Version)
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+bodySize))
	return append(binary.BigEndian.AppendUint32(frame, uint32(len(header))), header...)
}

// fill gives each body of a copy of the frame its own filler.
func (t *sendTemplate) fill(frame []byte) {
	for i := range t.Batch {
		t.bodies.fill(frame[t.at[partBody]+i*t.stride:][:t.bodySize])
	}
}

// sendTimes are the times of a send, which all those of one write can share.
type sendTimes struct {
	due                 time.Duration // when a consumer could have the message at the earliest
	bornText, timerText [millisDigits]byte
}

func (r *run) sendTimes(at time.Duration) sendTimes {
	times := sendTimes{due: at}
	putDecimal(times.bornText[:], int(r.epochMillis(at)))
	if r.kind == timed {
		dueMillis := r.epochMillis(cmp.Or(r.commonDue, at+r.Delay))
		times.due = time.UnixMilli(dueMillis).Sub(r.epoch)
		putDecimal(times.timerText[:], int(dueMillis))
	}
	return times
}

// patch makes a filled copy into the send whose first message has that id.
func (t *sendTemplate) patch(frame []byte, opaque int32, queue int, id messageID, times *sendTimes) {
	if t.Binary {
		binary.BigEndian.PutUint32(frame[t.at[partOpaque]:], uint32(opaque))
	} else {
		putDecimal(frame[t.at[partOpaque]:][:opaqueDigits], int(opaque))
	}
	putDecimal(frame[t.at[partTopic]:][:t.topicDigits], queue/t.Queues)
	putDecimal(frame[t.at[partQueue]:][:t.queueDigits], queue%t.Queues)
	copy(frame[t.at[partBorn]:], times.bornText[:])
	if t.at[partDue] > 0 {
		copy(frame[t.at[partDue]:], times.timerText[:])
	}
	for range t.Batch {
		putHex(frame[t.at[partKey]:], uint64(id))
		frame[t.at[partTag]] = id.class()
		if t.at[partClass] > 0 {
			frame[t.at[partClass]] = id.class()
		}
		t.bodies.stamp(frame[t.at[partBody]:][:t.bodySize], id, times.due)
		frame, id = frame[t.stride:], id+1
	}
}

func putDecimal(dst []byte, n int) {
	for i, rest := len(dst)-1, uint64(n); i >= 0; i, rest = i-1, rest/10 {
		dst[i] = '0' + byte(rest%10)
	}
}
