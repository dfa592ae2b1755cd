package load

import (
	"fmt"
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// half is where a broker has parked a half message.
type half struct{ position, offset int64 }

func (p *producer) onHalfStored(i int, offset int64, response *remoting.Frame) error {
	const positionDigits = 16 // they end an offset message id
	id := response.Fields.Get("msgId")
	position, err := strconv.ParseInt(string(id[max(0, len(id)-positionDigits):]), 16, 64)
	if err != nil {
		return fmt.Errorf("a half message was acknowledged with the id %.64q", id)
	}
	p.sends[i].fate, p.halves[i] = ending, half{position, offset}
	p.endTransaction(i)
	return nil
}

// endTransaction asks for an answer, which real clients do not: only then is the outcome a promise.
func (p *producer) endTransaction(i int) {
	const commit, rollBack = 8, 12
	id, outcome := newMessageID(p.number, i), int64(commit)
	if id.rolledBack() {
		outcome = rollBack
	}
	var key [keySize]byte
	putHex(key[:], p.id)
	putHex(key[keySize/2:], uint64(id))
	e := p.begin(remoting.EndTransaction, int32(firstOpaque+2*i+1))
	e.String("producerGroup", p.group)
	e.String("topic", p.broker.queues[p.queueOf(i)].topic)
	e.Int("tranStateTableOffset", p.halves[i].offset)
	e.Int("commitLogOffset", p.halves[i].position)
	e.Int("commitOrRollback", outcome)
	e.String("fromTransactionCheck", "false")
	e.Bytes("msgId", key[:])
	e.Bytes("transactionId", key[:])
	e.String("bname", p.broker.name)
	p.end()
}

// onTransactionEnded repeats a refused request, so that no transaction is left undecided.
func (p *producer) onTransactionEnded(i int, response *remoting.Frame, now time.Duration) error {
	if response.Code != remoting.Success {
		p.endTransaction(i)
		return p.refused("ending a transaction", response)
	}
	delete(p.halves, i)
	outcome := acknowledged
	if newMessageID(p.number, i).rolledBack() {
		outcome = withdrawn
	}
	p.accept(&p.sends[i], outcome, now)
	return nil
}
