package metrics

import (
	"time"

	"github.com/apogee-mq/apogee/actors/admin"
)

func (c *collector) store(out sink) error {
	r, err := admin.New(c.Broker).Runtime()
	if err != nil {
		return err
	}
	gauge := func(name, help string, value int64) { out.gauge(name, help)(float64(value)) }
	gauge("rocketmq_broker_permission", "The broker's permission bits", int64(c.Broker.Config().BrokerPermission))
	gauge("rocketmq_topic_number", "Topics", int64(r.Topics))
	gauge("rocketmq_consumer_group_number", "Consumer groups", int64(r.Groups))
	gauge("rocketmq_half_messages", "Transactions that are undecided", int64(r.UndecidedTransactions))
	gauge("apogee_queues", "Queues, over all topics", int64(r.Queues))
	gauge("apogee_log_size_bytes", "Size of the commit log", r.LogEnd-r.LogStart)
	gauge("apogee_disk_free_bytes", "Free space on the store's disk", r.Disk.Free)
	out.gauge("apogee_disk_used_ratio", "How full the store's disk is, from 0 to 1")(r.Disk.UsedRatio())
	out.gauge("apogee_master", "1 on a master or a single broker")(oneIf(r.Master))

	stored := func(kind func(string, string, ...string) family, name, help string, value int64) {
		kind(name, help, "storage_type", "storage_medium")(float64(value), "local", "disk")
	}
	stored(out.gauge, "rocketmq_storage_size_bytes", "Used space on the store's disk", r.Disk.Used)
	stored(out.gauge, "rocketmq_storage_flush_behind_bytes", "Bytes that are acknowledged and not yet synced", r.UnsyncedBytes)
	if r.OldestStored > 0 {
		stored(out.gauge, "rocketmq_storage_message_reserve_time_milliseconds", "Age of the start of the log", time.Now().UnixMilli()-r.OldestStored)
	}
	stored(out.gauge, "rocketmq_timing_messages", "Delayed messages that wait for their time", r.PendingTimers)
	stored(out.gauge, "rocketmq_timer_dequeue_latency_milliseconds", "How overdue the most overdue of them is", r.TimersBehind.Milliseconds())
	stored(out.counter, "rocketmq_timer_enqueue_total", "Delayed messages that were stored", r.TimersIn.Total.Messages)
	stored(out.counter, "rocketmq_timer_dequeue_total", "Delayed messages that were delivered or recalled", r.TimersOut.Total.Messages)
	return nil
}
