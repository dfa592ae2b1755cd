package load

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/apogee-mq/apogee/messages/record"
)

const (
	variedShapes  = 64
	maxVariedSize = 512 << 10 // the largest shape is five times the mean
)

// shape is what a message has besides its identity.
type shape struct {
	bodySize   int
	properties record.Properties
}

// chooseInput decides what is sent, and to which queues.
func (r *run) chooseInput() {
	queues := r.Topics * r.Queues
	if r.Varied {
		random := rand.New(rand.NewPCG(r.id, 0))
		r.shapes, r.rota = variedInput(random, r.Size), skewedRota(random, queues)
	} else {
		r.shapes, r.rota = []shape{{bodySize: r.Size}}, make([]int, queues)
		for i := range r.rota {
			r.rota[i] = i
		}
	}
	largest := 0
	for _, s := range r.shapes {
		largest = max(largest, s.bodySize)
	}
	r.bodies = newBodies(largest)
}

// variedInput takes its sizes from an exponential distribution at even steps, so that their mean is close to the one given.
func variedInput(random *rand.Rand, meanSize int) (shapes []shape) {
	const mostProperties = 20
	for _, step := range random.Perm(variedShapes) {
		s := shape{bodySize: minBodySize - int(float64(meanSize-minBodySize)*math.Log((float64(step)+0.5)/variedShapes))}
		s.properties = s.properties.Add(record.PropertyKeys, fmt.Appendf(nil, "订单-%d clé-%d", random.Uint32(), random.Uint32()))
		for i := range random.IntN(mostProperties + 1) {
			s.properties = s.properties.Add(fmt.Sprint("field", i), fmt.Appendf(nil, `值 "%x"`, random.Uint64()>>random.IntN(64)))
		}
		shapes = append(shapes, s)
	}
	return shapes
}

func skewedRota(random *rand.Rand, queues int) []int {
	zipf, byRank := rand.NewZipf(random, 1.1, 1, uint64(queues-1)), random.Perm(queues)
	rota := make([]int, 4096+8*queues)
	for i := range rota {
		rota[i] = byRank[zipf.Uint64()]
	}
	return rota
}
