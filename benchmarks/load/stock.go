package load

// maxWriteSize keeps a producer's frames in the processor's cache.
const maxWriteSize = 256 << 10

// stock is a producer's frames, side by side, which it patches and sends over and over.
type stock struct {
	templates  []*sendTemplate // the frames follow these in turn
	frames     []byte
	next       int // counts frames
	start, end int // of those that are taken and not yet written
}

func newStock(templates []*sendTemplate, inFlight int) stock {
	s := stock{templates: templates}
	for i := 0; i < len(templates) || i < inFlight && len(s.frames) < maxWriteSize; i++ {
		t, at := templates[i%len(templates)], len(s.frames)
		s.frames = append(s.frames, t.frame...)
		t.fill(s.frames[at:])
	}
	return s
}

func (s *stock) take() (*sendTemplate, []byte) {
	t := s.templates[s.next%len(s.templates)]
	frame := s.frames[s.end:][:len(t.frame)]
	s.next, s.end = s.next+1, s.end+len(frame)
	return t, frame
}

func (s *stock) usedUp() bool { return s.end == len(s.frames) }

// taken hands over the frames to write. The next write starts afresh unless that would pass over a template.
func (s *stock) taken() []byte {
	frames := s.frames[s.start:s.end]
	if s.start = s.end; s.usedUp() || len(s.templates) == 1 {
		s.next, s.start, s.end = 0, 0, 0
	}
	return frames
}
