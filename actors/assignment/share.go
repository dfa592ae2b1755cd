package assignment

import (
	"slices"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// strategy names the member that a queue falls to.
type strategy func(queue, queues, members int) int

// inBlocks gives each member neighbouring queues, and the first members one more.
func inBlocks(queue, queues, members int) int {
	size, larger := queues/members, queues%members
	if queue < larger*(size+1) {
		return queue / (size + 1)
	}
	return (queue - larger) / size
}

func inTurn(queue, _, members int) int { return queue % members }

func strategyNamed(name string) (strategy, error) {
	switch name {
	case "AVG":
		return inBlocks, nil
	case "AVG_BY_CIRCLE":
		return inTurn, nil
	}
	return nil, remoting.Errorf(remoting.InvalidParameter, "the broker assigns queues by AVG or AVG_BY_CIRCLE, not by %.60q", name)
}

// share picks one member's queues. It returns nil for a client that is no member.
func share(queues []remoting.MessageQueue, ids []string, q remoting.AssignmentQuery, mode state.ConsumeMode) ([]remoting.MessageQueue, error) {
	me, mine := slices.Index(ids, q.ClientID), []remoting.MessageQueue{}
	if mode.Pop && (mode.Share <= 0 || int(mode.Share) >= len(ids)-1) {
		for _, queue := range queues {
			queue.QueueID = messages.AnyQueue
			mine = append(mine, queue)
		}
		return slices.Compact(mine), nil
	}
	ownerOf, err := strategyNamed(q.Strategy)
	if err != nil || me < 0 {
		return nil, err
	}
	neighbours := 0
	if mode.Pop {
		if len(ids) > len(queues) && len(queues) > 0 {
			return append(mine, queues[me%len(queues)]), nil
		}
		neighbours = int(mode.Share)
	}
	for i, queue := range queues {
		if (ownerOf(i, len(queues), len(ids))-me+len(ids))%len(ids) <= neighbours {
			mine = append(mine, queue)
		}
	}
	return mine, nil
}
