package grpcfront

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/netip"
	"time"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// command makes what a client is to be told, when its turn has come. It may return nil.
type command func() *mqv2.TelemetryCommand

func (cl *session) ID() uint64 { return cl.id }

func (cl *session) RemoteAddr() netip.AddrPort { return cl.lastCaller().from }

func (cl *session) Closed() bool { return cl.alive.Err() != nil }

// tell drops a command for a client that does not read them.
func (cl *session) tell(next command) bool {
	select {
	case cl.commands <- next:
		return true
	default:
		return false
	}
}

// Notify passes on transaction checks and lost lite topics. Other notices are about queues, which these clients do not own.
func (cl *session) Notify(notice remoting.Command) {
	if notice.Code == remoting.NotifyUnsubscribeLite {
		cl.tell(unsubscribeCommand(notice))
	}
	if notice.Code != remoting.CheckTransactionState {
		return
	}
	cl.tell(func() *mqv2.TelemetryCommand {
		// The topic may be another, if a Remoting producer's group has the name of one of this client's.
		half, c := record.At(notice.Body), cl.lastCaller().under(cl.alive)
		topic := string(half.Topic())
		if topic != string(half.Properties().Get(record.PropertyProducerGroup)) || c.authenticate() != nil || c.mayUse(auth.Pub, topic) != nil {
			return nil
		}
		return &mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_RecoverOrphanedTransactionCommand{
			RecoverOrphanedTransactionCommand: &mqv2.RecoverOrphanedTransactionCommand{
				Message: cl.service.messageOf(half, &mqv2.Resource{Name: topic}), TransactionId: cl.service.transactionID(half.Position()),
			},
		}}
	})
}

// Request answers an operator's questions to a consumer, as far as the SDKs can.
func (cl *session) Request(ctx context.Context, request remoting.Command) (*remoting.Frame, error) {
	var body any
	var err error
	switch request.Code {
	case remoting.GetConsumerRunningInfo:
		body, err = cl.describe(ctx, request.Fields["jstackEnable"] == "true")
	case remoting.ConsumeMessageDirectly:
		body, err = cl.verify(ctx, record.At(request.Body))
	default:
		err = remoting.Errorf(remoting.RequestCodeNotSupported, "client %.200q speaks gRPC, which has no request %d", cl.key.id, request.Code)
	}
	if err != nil {
		return nil, err
	}
	response, err := remoting.JSONBody(body)
	return &remoting.Frame{Body: response.Body}, err
}

func (cl *session) describe(ctx context.Context, withStacks bool) (any, error) {
	settings := cl.stated()
	if settings.GetSubscription() == nil {
		return nil, remoting.Errorf(remoting.SystemError, "client %.200q has not sent its settings yet", cl.key.id)
	}
	consumer, agent := consumerOf(settings), settings.UserAgent
	info := map[string]any{"subscriptionSet": consumer.Subscriptions, "properties": map[string]string{
		"consumerGroup": consumer.Group, "PROP_CONSUME_TYPE": consumer.ConsumeType, "PROP_CONSUMER_START_TIMESTAMP": "0",
		"PROP_CLIENT_VERSION": agent.GetVersion(), "protocol": "gRPC", "language": agent.GetLanguage().String(), "hostname": agent.GetHostname(),
	}}
	if !withStacks {
		return info, nil
	}
	nonce := cl.newNonce()
	answer, err := cl.ask(ctx, nonce, &mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_PrintThreadStackTraceCommand{
		PrintThreadStackTraceCommand: &mqv2.PrintThreadStackTraceCommand{Nonce: nonce},
	}})
	info["jstack"] = answer.GetThreadStackTrace().GetThreadStackTrace()
	return info, err
}

func (cl *session) verify(ctx context.Context, stored record.Record) (any, error) {
	began, nonce := time.Now(), cl.newNonce()
	answer, err := cl.ask(ctx, nonce, &mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_VerifyMessageCommand{
		VerifyMessageCommand: &mqv2.VerifyMessageCommand{Nonce: nonce, Message: cl.service.messageOf(stored, &mqv2.Resource{Name: string(stored.Topic())})},
	}})
	verdict := "CR_LATER"
	if answer.GetStatus().GetCode() == mqv2.Code_OK {
		verdict = "CR_SUCCESS"
	}
	return map[string]any{"consumeResult": verdict, "remark": answer.GetStatus().GetMessage(), "spentTimeMills": time.Since(began).Milliseconds()}, err
}

// newNonce says who asks, for the node that gets the answer.
func (cl *session) newNonce() string { return rand.Text() + "@" + cl.service.name }

func nonceOf(answer *mqv2.TelemetryCommand) string {
	return cmp.Or(answer.GetThreadStackTrace().GetNonce(), answer.GetVerifyMessageResult().GetNonce())
}

func (cl *session) ask(ctx context.Context, nonce string, question *mqv2.TelemetryCommand) (*mqv2.TelemetryCommand, error) {
	answered := cl.questions.Expect(nonce)
	defer cl.questions.Take(nonce)
	if !cl.tell(func() *mqv2.TelemetryCommand { return question }) {
		return nil, remoting.Errorf(remoting.SystemError, "client %.200q does not read its commands", cl.key.id)
	}
	select {
	case answer := <-answered:
		return answer, nil
	case <-cl.alive.Done():
		return nil, remoting.Errorf(remoting.SystemError, "client %.200q has left", cl.key.id)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (cl *session) takeAnswer(answer *mqv2.TelemetryCommand) (wasAsked bool) {
	answered := cl.questions.Take(nonceOf(answer))
	if answered != nil {
		answered <- answer
	}
	return answered != nil
}
