package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// broker is a master, with the run's queues on it, topic by topic.
type broker struct {
	name, addr string
	queues     []*queue // as the first group reads them
	reads      []*queue // those, and then the same for each further group
}

// queue is one queue and what one group has read from it. One consumer has it at a time.
type queue struct {
	group     string
	topic     string
	id        int
	next      int64
	sightings []sighting
	stalled   []messageID
	damaged   int64
	early     int64
}

func (r *run) topicName(i int) string {
	return fmt.Sprintf("%s_%0*d", r.group, digitsOf(r.Topics-1), i)
}

func (r *run) groupName(i int) string {
	if i == 0 {
		return r.group
	}
	return fmt.Sprintf("%s_group%d", r.group, i)
}

func (r *run) findBrokers(ctx context.Context) error {
	info, err := r.cluster.Info(ctx)
	if err != nil {
		return fmt.Errorf("listing the brokers: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(info.Brokers)) {
		b := &broker{name: name, addr: info.Brokers[name].Addrs[remoting.MasterID]}
		if b.addr == "" {
			continue
		}
		for g := range r.Groups {
			for t := range r.Topics {
				group, topic := r.groupName(g), r.topicName(t)
				for id := range r.Queues {
					b.reads = append(b.reads, &queue{group: group, topic: topic, id: id})
				}
			}
		}
		b.queues = b.reads[:r.Topics*r.Queues]
		r.brokers = append(r.brokers, b)
	}
	if len(r.brokers) == 0 {
		return errors.New("the name server knows no master broker")
	}
	return nil
}

// call makes a request off the hot path, and repeats it while it is refused.
func (r *run) call(ctx context.Context, addr, what string, request remoting.Command) (*remoting.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for {
		response, err := r.cluster.Call(ctx, addr, request)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", what, err)
		}
		if response.Code == remoting.Success {
			return response, nil
		}
		if r.refusal(what, response) != nil || sleep(ctx, 20*time.Millisecond) != nil {
			return nil, responseError(what, response)
		}
	}
}

// eachAtOnce calls f for 0 to n-1, a few at a time, and stops at the first error.
func eachAtOnce(ctx context.Context, n int, f func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(16)
	for i := range n {
		calls.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return f(ctx, i)
		})
	}
	return calls.Wait()
}

func (r *run) createTopics(ctx context.Context) error {
	queues := strconv.Itoa(r.Queues)
	for _, b := range r.brokers {
		err := eachAtOnce(ctx, r.Groups, func(ctx context.Context, i int) error {
			_, err := r.call(context.WithoutCancel(ctx), b.addr, "creating a group", CreateGroup(r.groupName(i)))
			return err
		})
		if err != nil {
			return err
		}
		if r.Kept != "" {
			if err := r.reuseTopics(ctx, b); err != nil {
				return err
			}
			continue
		}
		err = eachAtOnce(ctx, r.Topics, func(ctx context.Context, i int) error {
			// A creation that was abandoned could land after the deletion.
			_, err := r.call(context.WithoutCancel(ctx), b.addr, "creating a topic", remoting.Command{Code: remoting.UpdateTopic, Fields: map[string]string{
				"topic": r.topicName(i), "defaultTopic": remoting.TemplateTopic, "readQueueNums": queues, "writeQueueNums": queues,
				"perm": "6", "topicFilterType": "SINGLE_TAG", "topicSysFlag": "0", "order": "false",
			}})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reuseTopics makes any that are missing, and passes over what they hold.
func (r *run) reuseTopics(ctx context.Context, b *broker) error {
	topics := make([]remoting.TopicConfig, r.Topics)
	for i := range topics {
		topics[i] = remoting.NewTopicConfig(r.topicName(i), int32(r.Queues))
	}
	if _, err := r.call(ctx, b.addr, "creating the topics", CreateTopics(topics)); err != nil {
		return err
	}
	return eachAtOnce(ctx, len(b.reads), func(ctx context.Context, i int) (err error) {
		b.reads[i].next, err = r.endOf(ctx, b, b.reads[i])
		return err
	})
}

func (r *run) endOf(ctx context.Context, b *broker, q *queue) (int64, error) {
	response, err := r.call(ctx, b.addr, "asking for a queue's end", remoting.Command{
		Code: remoting.GetMaxOffset, Fields: map[string]string{"topic": q.topic, "queueId": strconv.Itoa(q.id)},
	})
	if err != nil {
		return 0, err
	}
	offset, _ := remoting.ParseInt(response.Fields.Get("offset"))
	return offset, nil
}

// deleteTopics also deletes the groups, and the retry topics that brokers make for them.
func (r *run) deleteTopics(ctx context.Context) error {
	var topics []string
	if r.filter != nil {
		topics = append(topics, remoting.RetryPrefix+r.group)
	}
	for i := range r.Topics {
		topic := r.topicName(i)
		if topics = append(topics, topic); r.pops {
			topics = append(topics, r.retryTopic('1', topic), r.retryTopic('2', topic))
		}
	}
	var failures []error
	deleteAll := func(addr string, code int32) {
		failures = append(failures, eachAtOnce(ctx, len(topics), func(ctx context.Context, i int) error {
			if remoting.CheckTopicName(topics[i]) != nil && code == remoting.DeleteTopicInBroker {
				return nil //nolint:nilerr // a broker that has such a retry topic deletes it with its parent
			}
			_, err := r.call(ctx, addr, "deleting topic "+topics[i], remoting.Command{Code: code, Fields: map[string]string{"topic": topics[i]}})
			if remoting.StatusOf(err) == remoting.TopicNotExist {
				return nil
			}
			return err
		}))
	}
	for _, b := range r.brokers {
		if r.holdsPulls() {
			r.releaseHeldPulls(ctx, b)
		}
		deleteAll(b.addr, remoting.DeleteTopicInBroker)
		failures = append(failures, eachAtOnce(ctx, r.Groups, func(ctx context.Context, i int) error {
			_, err := r.call(ctx, b.addr, "deleting group "+r.groupName(i), remoting.Command{
				Code: remoting.DeleteGroup, Fields: map[string]string{"groupName": r.groupName(i), "cleanOffset": "true"},
			})
			return err
		}))
	}
	for _, addr := range r.NameServers {
		deleteAll(addr, remoting.DeleteTopicInNamesrv)
	}
	return errors.Join(failures...)
}

// releaseHeldPulls sends one message to each queue. RocketMQ keeps a held pull after its connection has
// closed, and would create the deleted group again when the hold ends. A failure here costs only that.
func (r *run) releaseHeldPulls(ctx context.Context, b *broker) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	_ = eachAtOnce(ctx, len(b.queues), func(ctx context.Context, i int) error {
		_, err := r.cluster.Call(ctx, b.addr, BareSend(b.queues[i].topic, b.queues[i].id))
		return err
	})
	_ = sleep(ctx, 200*time.Millisecond) // nothing tells when they have woken
}

// subscribe registers the filter as a push consumer does, so that the broker compiles it only once.
func (r *run) subscribe(ctx context.Context, b *broker) error {
	var subscriptions []any
	for i := range r.Topics {
		subscription := map[string]any{
			"topic": r.topicName(i), "subString": r.filter.expression, "expressionType": r.filter.language,
			"subVersion": r.epochMillis(0), "tagsSet": []string{}, "codeSet": []int32{},
		}
		if r.filter.language == "TAG" {
			var javaHash int32
			for _, c := range r.filter.expression {
				javaHash = 31*javaHash + c
			}
			subscription["tagsSet"], subscription["codeSet"] = []string{r.filter.expression}, []int32{javaHash}
		}
		subscriptions = append(subscriptions, subscription)
	}
	_, err := r.call(ctx, b.addr, "subscribing", withBody(remoting.Heartbeat, map[string]any{
		"clientID": r.group, "producerDataSet": []any{},
		"consumerDataSet": []any{map[string]any{
			"groupName": r.group, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING",
			"consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET", "subscriptionDataSet": subscriptions,
		}},
	}))
	return err
}

// awaitIndexed waits until each queue reaches its last acknowledged offset: RocketMQ indexes after it
// has answered. A queue that never does is left for the audit to report.
func (r *run) awaitIndexed(ctx context.Context) error {
	deadline := r.now() + r.Timeout
	for _, b := range r.brokers {
		err := eachAtOnce(ctx, len(b.queues), func(ctx context.Context, i int) error {
			var end int64
			for _, p := range r.producers {
				if p.broker == b {
					end = max(end, p.ends[i])
				}
			}
			for r.now() < deadline {
				if offset, err := r.endOf(ctx, b, b.queues[i]); err != nil || offset >= end {
					return err
				}
				time.Sleep(10 * time.Millisecond)
			}
			return nil
		})
		if err == nil && r.filter != nil {
			err = r.subscribe(ctx, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
