package state

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/varint"
)

func TestUnackedAgreesWithAPlainList(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var u unacked
		var model []Delivery
		var next int64
		for range 600 {
			switch i, action := random.IntN(len(model)+1), random.IntN(100); {
			case i == len(model) || action < 15:
				d := Delivery{PoppedAt: random.Int64N(50), VisibleAt: random.Int64N(50)}
				for range random.IntN(33) {
					d.Offset, next = next, next+1+random.Int64N(8)/7
					u.add(d)
					model = append(model, d)
				}
			case action < 50:
				model[i].VisibleAt, model[i].Retries, model[i].Suspended = random.Int64N(50), model[i].Retries+1, action%2 == 0
				u.replace(model[i])
			case action < 96:
				u.remove(model[i].Offset)
				u.remove(model[i].Offset)
				model = slices.Delete(model, i, i+1)
			case action < 97:
				u.removeBelow(model[i].Offset)
				model = model[i:]
			default:
				var saved varint.Writer
				u.save(&saved)
				u = unacked{}
				u.restore(varint.NewReader(saved))
			}
			from, at, earliest := random.Int64N(next+1), random.Int64N(50), int64(Never)
			var visible []Delivery
			for _, d := range model {
				if earliest = min(earliest, d.VisibleAt); d.Offset >= from && d.VisibleAt <= at {
					visible = append(visible, d)
				}
			}
			require.True(t, slices.Equal(model, slices.Collect(u.visible(0, Never))), "seed %d", seed)
			require.True(t, slices.Equal(visible, slices.Collect(u.visible(from, at))), "seed %d", seed)
			require.Equal(t, [2]int64{earliest, int64(len(model))}, [2]int64{u.earliest(), int64(u.count)}, "seed %d", seed)
		}
	}
}
