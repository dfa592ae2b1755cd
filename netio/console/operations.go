package console

import (
	"context"
	"net/http"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
	"github.com/apogee-mq/apogee/netio/web"
)

// Limits on operations.
const (
	MaxRunning = 8 // the others wait
	Timeout    = 30 * time.Second
	PageSize   = 50
	MaxPreview = 256       // bytes of a body in a list
	MaxShown   = 256 << 10 // and of one that is viewed
)

// offerOperations is mirrored by Operations in api.d.ts.
func (c *console) offerOperations() {
	offerReport(c, "status", (*admin.Client).Status)
	offerReport(c, "samples", (*admin.Client).Samples)
	offerReport(c, "refusals", (*admin.Client).Refusals)
	offerReport(c, "timers", (*admin.Client).Timers)
	offerReport(c, "transactions", (*admin.Client).Transactions)
	offerReport(c, "failover", func(a *admin.Client, ctx context.Context) (remoting.ClusterStatus, error) {
		status, _, err := a.Failover(ctx)
		return status, err
	})
	offer(c, "actors", (*admin.Client).Actors)

	offer(c, "topics", paged((*admin.Client).Topics))
	offer(c, "topic", (*admin.Client).Topic)
	offer(c, "groups", paged((*admin.Client).Groups))
	offer(c, "group", (*admin.Client).Group)
	offer(c, "latest", latest)
	offer(c, "find", func(a *admin.Client, ctx context.Context, search admin.Search) ([]*admin.Message, error) {
		search.BodyLimit = MaxPreview
		found, err := a.Find(ctx, search)
		return found[max(len(found)-PageSize, 0):], err
	})
	offer(c, "message", message)
	offer(c, "dead-letters", deadLetters)

	offer(c, "create-topic", func(a *admin.Client, ctx context.Context, in newTopic) ([]string, error) {
		return a.CreateTopic(ctx, in.Name, in.Cluster, in.TopicChange)
	})
	offer(c, "send", send)
	offer(c, "reset", (*admin.Client).Reset)
	offer(c, "redrive", func(a *admin.Client, ctx context.Context, in newRedrive) ([]admin.DeadLetters, error) {
		return a.Redrive(ctx, in.SetAside, in.Rate, 0)
	})
	offer(c, "stop-redrive", (*admin.Client).StopRedrive)
}

// offer serves an operation to whoever has signed in.
func offer[In, Out any](c *console, name string, operation func(*admin.Client, context.Context, In) (Out, error)) {
	handle(c, name, func(r *http.Request, in In) (any, error) {
		user, err := c.user(r)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(r.Context(), Timeout)
		defer cancel()
		select {
		case c.running <- struct{}{}:
			defer func() { <-c.running }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		client := c.Connect(user, web.Client(r))
		defer client.Close()
		return operation(client, ctx, in)
	})
}

// offerReport is offer for an operation that takes nothing.
func offerReport[Out any](c *console, name string, report func(*admin.Client, context.Context) (Out, error)) {
	offer(c, name, func(a *admin.Client, ctx context.Context, _ struct{}) (Out, error) { return report(a, ctx) })
}

type lister[Item any] = func(*admin.Client, context.Context, admin.Selection) (admin.Page[Item], error)

func paged[Item any](list lister[Item]) lister[Item] {
	return func(a *admin.Client, ctx context.Context, wanted admin.Selection) (admin.Page[Item], error) {
		wanted.Limit = PageSize
		return list(a, ctx, wanted)
	}
}

func latest(a *admin.Client, ctx context.Context, wanted admin.Reading) ([]*admin.Message, error) {
	wanted.BodyLimit = MaxPreview
	reader, err := a.Read(ctx, wanted)
	if err != nil {
		return nil, err
	}
	return reader.Last(ctx, PageSize/2)
}

func message(a *admin.Client, ctx context.Context, id string) (admin.History, error) {
	found, err := a.Find(ctx, admin.Search{ID: id, BodyLimit: MaxShown})
	if err != nil {
		return admin.History{}, err
	}
	return a.History(ctx, found[0])
}

func deadLetters(a *admin.Client, ctx context.Context, of admin.SetAside) ([]admin.DeadLetters, error) {
	if of == (admin.SetAside{}) {
		return a.DeadLetters(ctx, of, 0)
	}
	return a.DeadLetters(ctx, of, PageSize)
}

type newRedrive struct {
	Rate int64
	admin.SetAside
}

type newTopic struct {
	Name, Cluster string
	admin.TopicChange
}

type newMessage struct {
	Body string
	admin.Envelope
}

func send(a *admin.Client, ctx context.Context, in newMessage) (admin.Receipt, error) {
	if _, err := a.Holders(ctx, in.Topic); err != nil { // a slip of the pen should not make a topic
		return admin.Receipt{}, err
	}
	sender, err := a.NewSender(ctx, in.Envelope)
	if err != nil {
		return admin.Receipt{}, err
	}
	return sender.Send(ctx, []byte(in.Body))
}
