package netio

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// batcher answers as a broker does: one batch for each read, finished on another goroutine.
type batcher struct {
	work  chan []Call
	spare chan []Call
	calls []Call
}

func (b *batcher) Open(*Conn) Session                 { return &batcher{work: b.work, spare: b.spare} }
func (b *batcher) Serve(call Call, _ *remoting.Frame) { b.calls = append(b.calls, call) }
func (b *batcher) Close()                             {}

func (b *batcher) EndRead() {
	b.work <- b.calls
	select {
	case b.calls = <-b.spare:
	default:
		b.calls = nil
	}
}

func (b *batcher) answer() {
	var frames []byte
	for calls := range b.work {
		frames = frames[:0]
		for _, call := range calls {
			var e remoting.Encoder
			e.Begin(frames, call.Head().Response(remoting.Success), "")
			e.Int("queueOffset", int64(call.Head().Opaque))
			frames = e.End(0)
		}
		calls[0].Conn().Finish(frames, calls...)
		select {
		case b.spare <- calls[:0]:
		default:
		}
	}
}

// BenchmarkPipelinedSends times 1 KiB sends with JSON headers. The clients share the process and its cores.
func BenchmarkPipelinedSends(b *testing.B) {
	send := remoting.Command{Code: remoting.SendMessageV2, Body: make([]byte, 1024), Fields: map[string]string{
		"a": "producers", "b": "orders", "c": "TBW102", "d": "4", "e": "1", "f": "0", "g": "1700000000000", "h": "0",
		"i": "UNIQ_KEY\x017F00000100002A9F0000000000000001\x02WAIT\x01true\x02", "j": "0", "k": "false", "m": "false",
	}}.Append(nil, remoting.Head{})
	for _, load := range []struct{ conns, window int }{{1, 1}, {64, 1}, {4, 256}} {
		b.Run(fmt.Sprintf("%dx%d", load.conns, load.window), func(b *testing.B) {
			handler := &batcher{work: make(chan []Call, 4096), spare: make(chan []Call, 4096)}
			go handler.answer()
			defer close(handler.work)
			s, window := listen(b, Config{}, handler), bytes.Repeat(send, load.window)
			b.ReportAllocs()
			b.ResetTimer()
			var clients sync.WaitGroup
			for range load.conns {
				p := dial(b, s)
				clients.Go(func() {
					for sent := 0; sent < b.N/load.conns; sent += load.window {
						_, _ = p.Write(window)
						for range load.window {
							if frame, err := p.frames.Next(); err != nil || frame.Code != remoting.Success {
								b.Errorf("response %v, error %v", frame, err)
								return
							}
						}
					}
				})
			}
			clients.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
		})
	}
}
