package admin

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// statusTimeout keeps one silent broker from holding up the news of the others.
const statusTimeout = 3 * time.Second

// BrokerStatus is one replica. One that gave no answer has a problem and no figures.
type BrokerStatus struct {
	Broker
	Problem string           `json:"problem,omitempty"`
	Figures *Figures         `json:"figures"`
	Alerts  []remoting.Alert `json:"alerts"` // those that fire; nil from RocketMQ, which has none
}

// Figures is what a broker says of itself.
type Figures struct {
	Master       bool    `json:"master"`
	Started      int64   `json:"started"`
	InRate       float64 `json:"inRate"` // messages a second, over the last ten
	OutRate      float64 `json:"outRate"`
	LogBytes     int64   `json:"logBytes"`
	DiskUsed     float64 `json:"diskUsed"` // from 0 to 1
	Timers       int64   `json:"pendingTimers"`
	Transactions int64   `json:"undecidedTransactions"` // 0 from RocketMQ, which does not say
}

// Status asks every replica. If none answers, it fails.
func (c *Client) Status(ctx context.Context) ([]BrokerStatus, error) {
	brokers, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	all, err := Each(brokers, func(b Broker) (s BrokerStatus, err error) {
		s.Broker = b
		runtime, err := Ask[remoting.KVTable](ctx, c, b.Addr, Request(remoting.GetBrokerRuntimeInfo))
		if err == nil {
			s.Figures = readFigures(runtime.Table)
			s.Figures.Master = s.Figures.Master && b.IsMaster() // a stand-in has a master's id, and RocketMQ's slaves call themselves active
			s.Alerts, err = askApogee[remoting.Alert](ctx, c, b, Request(remoting.GetAlerts))
		}
		if err != nil {
			s.Problem = err.Error()
		}
		return s, err
	})
	if slices.ContainsFunc(all, func(s BrokerStatus) bool { return s.Figures != nil }) {
		return all, nil
	}
	return nil, err
}

// askApogee asks for a list that only Apogee keeps. Another broker's is nil.
func askApogee[Item any](ctx context.Context, c *Client, b Broker, request remoting.Command) ([]Item, error) {
	items, err := Ask[[]Item](ctx, c, b.Addr, request)
	if err == nil && items == nil {
		items = []Item{}
	}
	return items, unless(err, remoting.RequestCodeNotSupported)
}

func readFigures(table map[string]string) *Figures {
	number := func(key string) float64 {
		first, _, _ := strings.Cut(table[key], " ")
		if n, err := strconv.ParseFloat(first, 64); err == nil && n > 0 && n < 1<<62 {
			return n
		}
		return 0
	}
	return &Figures{
		Master:  table["brokerActive"] != "false",
		Started: int64(number("bootTimestamp")), InRate: number("putTps"), OutRate: max(number("getTransferredTps"), number("getTransferedTps")),
		LogBytes: int64(number("commitLogMaxOffset") - number("commitLogMinOffset")), DiskUsed: number("commitLogDiskRatio"),
		Timers: int64(number("timerCongestNum")), Transactions: int64(number("undecidedTransactions")),
	}
}
