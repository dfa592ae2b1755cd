package failover

import (
	"context"
	"time"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const requestTimeout = 8 * time.Second

// Serve adds the requests of `apogee cluster`.
func (n *Node) Serve(front *frontend.Frontend) {
	handle := func(code int32, serve func(context.Context, *frontend.Request) (any, error)) {
		front.Handle(func(r *frontend.Request) (remoting.Command, error) {
			ctx, cancel := context.WithTimeout(n.ctx, requestTimeout)
			defer cancel()
			body, err := serve(ctx, r)
			if err != nil {
				return frontend.Done(err)
			}
			return remoting.JSONBody(body)
		}, code)
	}
	handle(remoting.GetClusterStatus, func(ctx context.Context, _ *frontend.Request) (any, error) { return n.Status(ctx) })
	handle(remoting.TransferMaster, func(ctx context.Context, r *frontend.Request) (any, error) {
		g, err := n.Transfer(ctx, r.StringOr("to", ""))
		return remoting.GroupStatus{Name: g.Name, Master: g.Master, Epoch: g.Epoch, InSync: g.InSync, MinInSync: g.MinInSync, Writable: true}, err
	})
	handle(remoting.RemoveNode, func(ctx context.Context, r *frontend.Request) (any, error) {
		node := r.String("node")
		if r.Err() != nil {
			return nil, r.Err()
		}
		return struct{}{}, n.Remove(ctx, node)
	})
}
