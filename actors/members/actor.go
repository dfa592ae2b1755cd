package members

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/supervise"
)

// ExpireSilent starts the actor that removes members whose heartbeats have stopped.
func (t *Table) ExpireSilent(tree *supervise.Tree, after time.Duration) {
	tree.Spawn("members", func(self *supervise.Ref) actor.Actor {
		return actor.ReceiveFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started, supervise.Wake:
				now := time.Now()
				t.Expire(now.Add(-after))
				self.WakeBy(now.Add(after / 16))
			}
		})
	})
}
