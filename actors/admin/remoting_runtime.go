package admin

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func (a *Admin) serveRuntime(*frontend.Request) (remoting.Command, error) {
	r, err := a.Runtime()
	if err != nil {
		return frontend.Done(err)
	}
	table := map[string]string{}
	for _, part := range []map[string]any{brokerKeys(r), trafficKeys(r.Traffic), poolKeys()} {
		for key, value := range part {
			if decimal, ok := value.(float64); ok {
				value = strconv.FormatFloat(decimal, 'f', 4, 64)
			}
			table[key] = fmt.Sprint(value)
		}
	}
	return remoting.JSONBody(remoting.KVTable{Table: table})
}

func brokerKeys(r Runtime) map[string]any {
	seconds := int64(time.Since(r.Started).Seconds())
	return map[string]any{
		"brokerActive": r.Master, "brokerVersion": remoting.Version, "brokerVersionDesc": remoting.VersionName,
		"bootTimestamp": r.Started.UnixMilli(), "topicCount": r.Topics, "queueCount": r.Queues, "groupCount": r.Groups,
		"runtime": fmt.Sprintf("[ %d days, %d hours, %d minutes, %d seconds ]", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60),

		"commitLogMinOffset": r.LogStart, "commitLogMaxOffset": r.LogEnd, "earliestMessageTimeStamp": r.OldestStored,
		"commitLogDiskRatio": r.Disk.UsedRatio(), "consumeQueueDiskRatio": r.Disk.UsedRatio(),
		"commitLogDirCapacity":     fmt.Sprintf("Total : %s, Free : %s.", byteCount(r.Disk.Used+r.Disk.Free), byteCount(r.Disk.Free)),
		"remainHowManyDataToFlush": byteCount(r.UnsyncedBytes),

		"timerCongestNum": r.PendingTimers, "timerReadBehind": int64(r.TimersBehind.Seconds()),
		"timerOffsetBehind": 0, // a timer is indexed before its send is acknowledged
		"timerEnqueueTps":   r.TimersIn.Over[stats.TenSeconds].TPS(), "timerDequeueTps": r.TimersOut.Over[stats.TenSeconds].TPS(),
		"undecidedTransactions": r.UndecidedTransactions,
	}
}

func byteCount(n int64) string { return humanize.IBytes(uint64(n)) }

func trafficKeys(t stats.Traffic) map[string]any {
	rates := func(of func(stats.Window) float64) string {
		return fmt.Sprintf("%.2f %.2f %.2f", of(stats.TenSeconds), of(stats.Minute), of(stats.TenMinutes))
	}
	calls := func(r stats.Rate) float64 { return r.PerSecond(r.Calls) }
	transferred := rates(func(w stats.Window) float64 { return t.Out.Over[w].TPS() })
	in := t.In.Total
	return map[string]any{
		"putTps":            rates(func(w stats.Window) float64 { return t.In.Over[w].TPS() }),
		"getFoundTps":       rates(func(w stats.Window) float64 { return calls(t.Out.Over[w]) }),
		"getMissTps":        rates(func(w stats.Window) float64 { return calls(t.Missed.Over[w]) }),
		"getTotalTps":       rates(func(w stats.Window) float64 { return calls(t.Out.Over[w]) + calls(t.Missed.Over[w]) }),
		"getTransferredTps": transferred, "getTransferedTps": transferred, // the second is how 4.9 spells it

		"msgPutTotalYesterdayMorning": t.Yesterday.In, "msgPutTotalTodayMorning": t.Today.In, "msgPutTotalTodayNow": in.Messages,
		"msgGetTotalYesterdayMorning": t.Yesterday.Out, "msgGetTotalTodayMorning": t.Today.Out, "msgGetTotalTodayNow": t.Out.Total.Messages,
		"putMessageTimesTotal": in.Messages, "putMessageSizeTotal": in.Bytes, "putMessageAverageSize": float64(in.Bytes) / float64(max(in.Messages, 1)),
	}
}

// poolKeys are about RocketMQ's thread pools and log lock. Tools need them, and nothing waits for what does not exist.
func poolKeys() map[string]any {
	keys := map[string]any{"pageCacheLockTimeMills": 0}
	for _, pool := range []string{"send", "pull", "ack", "query"} {
		keys[pool+"ThreadPoolQueueSize"], keys[pool+"ThreadPoolQueueHeadWaitTimeMills"] = 0, 0
	}
	return keys
}

func (a *Admin) serveStats(r *frontend.Request) (remoting.Command, error) {
	name, key := r.String("statsName"), r.String("statsKey")
	figures := a.namedFigures(name, key)
	if figures.Total.Calls == 0 {
		return frontend.Done(cmp.Or(r.Err(), remoting.Errorf(remoting.SystemError, "nothing has been counted as %.100q for %.400q", name, key)))
	}
	item := func(w stats.Window) remoting.StatsItem {
		rate := figures.Over[w]
		sum := rate.Messages
		if strings.HasSuffix(name, "_SIZE") {
			sum = rate.Bytes
		}
		return remoting.StatsItem{Sum: sum, TPS: rate.PerSecond(sum), PerCall: float64(sum) / float64(max(rate.Calls, 1))}
	}
	return remoting.JSONBody(remoting.BrokerStats{Minute: item(stats.Minute), Hour: item(stats.Hour), Day: item(stats.Day)})
}

func (a *Admin) namedFigures(name, key string) stats.Figures {
	topicName, group, _ := strings.Cut(key, "@")
	var topicID uint32
	if topic, err := a.broker.Topic(topicName); err == nil {
		topicID = topic.ID
	}
	switch name + " " + key { // the topics in which RocketMQ parks messages
	case "TOPIC_PUT_NUMS SCHEDULE_TOPIC_XXXX":
		return a.broker.Stats.Traffic().TimersIn
	case "TOPIC_PUT_NUMS RMQ_SYS_TRANS_HALF_TOPIC":
		return a.broker.Stats.Traffic().HalvesIn
	}
	switch name {
	case "TOPIC_PUT_NUMS", "TOPIC_PUT_SIZE":
		return a.broker.Stats.In(topicID)
	case "GROUP_GET_NUMS", "GROUP_GET_SIZE":
		return a.broker.Stats.Out(group, topicID)
	case "BROKER_PUT_NUMS":
		return a.broker.Stats.Traffic().In
	case "BROKER_GET_NUMS":
		return a.broker.Stats.Traffic().Out
	}
	return stats.Figures{}
}
