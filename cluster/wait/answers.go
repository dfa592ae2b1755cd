package wait

import "sync"

// Answers pairs the answers that come over a connection with those who asked. Its zero value is ready,
// and it is safe for concurrent use.
type Answers[K comparable, V any] struct {
	mu      sync.Mutex
	waiting map[K]chan V
	closed  bool
}

// Expect returns where the answer to a question will come. Whoever stops waiting calls [Answers.Take].
func (a *Answers[K, V]) Expect(question K) <-chan V {
	answer := make(chan V, 1)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		close(answer)
	case a.waiting == nil:
		a.waiting = map[K]chan V{question: answer}
	default:
		a.waiting[question] = answer
	}
	return answer
}

// Take ends a question, and returns a channel with room for its answer, or nil if nobody waits for one.
func (a *Answers[K, V]) Take(question K) chan<- V {
	a.mu.Lock()
	defer a.mu.Unlock()
	answer := a.waiting[question]
	delete(a.waiting, question)
	return answer
}

// Close closes the channels of the open questions, and of all later ones.
func (a *Answers[K, V]) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, answer := range a.waiting {
		close(answer)
	}
	a.waiting, a.closed = nil, true
}
