//go:build linux

package main

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

const (
	kafkaVersion = "4.4.0"
	kafkaRelease = "kafka-" + kafkaVersion
	kafkaAddr    = "127.0.0.1:9092"
)

//go:embed kafka.pom.xml
var kafkaPOM []byte

// kafka is one broker that is its own controller, driven by its producer and consumer performance tools.
type kafka struct {
	*options
	topics int
}

func (*kafka) String() string { return "Kafka " + kafkaVersion }

func (k *kafka) fetch(ctx context.Context) error { return k.fetchJars(ctx, kafkaRelease, kafkaPOM) }

func (k *kafka) tool(ctx context.Context, args ...string) (string, error) {
	return runTool(ctx, nil, "java", append([]string{"-Xms1g", "-Xmx1g", "-cp", k.classPath(kafkaRelease)}, args...)...)
}

func (k *kafka) start(ctx context.Context, dir string, how setup) (*launch.Process, error) {
	conf, settings := filepath.Join(dir, "server.properties"), map[string]string{
		"process.roles": "broker,controller", "node.id": "1", "log.dirs": filepath.Join(dir, "log"),
		"listeners": "PLAINTEXT://" + kafkaAddr + ",CONTROLLER://127.0.0.1:9093", "controller.listener.names": "CONTROLLER",
		"controller.quorum.voters": "1@127.0.0.1:9093", "offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1",
		"group.initial.rebalance.delay.ms": "0",
	}
	if !how.async {
		settings["log.flush.interval.messages"] = "1"
	}
	if err := writeProperties(conf, settings); err != nil {
		return nil, err
	}
	if _, err := k.tool(ctx, "kafka.tools.StorageTool", "format", "--cluster-id", "ApogeeComparisonKafkaA", "--config", conf); err != nil {
		return nil, err
	}
	process, err := launch.Run(exec.Command("java", "-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-cp", k.classPath(kafkaRelease), "kafka.Kafka", conf))
	if err != nil {
		return nil, err
	}
	return process, awaitListening(ctx, process, kafkaAddr)
}

var (
	// The last line of each tool has its rate: the producer's after warming up, the consumer's once it has joined.
	kafkaSendRate = regexp.MustCompile(`steady state records sent, ([\d.]+) records/sec`)
	kafkaReadRate = regexp.MustCompile(`, ([\d.]+)\s*$`)
)

func (k *kafka) rate(ctx context.Context, _ string, t trial) (float64, error) {
	c, count := t.work.config(0), 1_000_000
	properties := []string{"acks=all"}
	switch {
	case c.InFlight == 1 && c.Connections > 1, t.work.backlog && !t.setup.async:
		return 0, nil // its tool has one producer, and reading does not depend on syncs
	case c.InFlight == 1:
		count, properties = 16_000, append(properties, "batch.size=0", "linger.ms=0", "max.in.flight.requests.per.connection=1")
	case !t.setup.async:
		count /= 5
	}
	k.topics++
	where := []string{"--bootstrap-server", kafkaAddr, "--topic", fmt.Sprint("bench", k.topics), "--num-records", strconv.Itoa(count)}
	args := append(append([]string{"org.apache.kafka.tools.ProducerPerformance"}, where...),
		"--warmup-records", strconv.Itoa(count/2), "--record-size", strconv.Itoa(c.Size), "--throughput", "-1", "--command-property")
	output, err := k.tool(ctx, append(args, properties...)...)
	pattern := kafkaSendRate
	if err == nil && t.work.backlog {
		output, err = k.tool(ctx, append([]string{"org.apache.kafka.tools.ConsumerPerformance"}, where...)...)
		pattern = kafkaReadRate
	}
	if err != nil {
		return 0, err
	}
	found := pattern.FindStringSubmatch(output)
	if found == nil {
		return 0, fmt.Errorf("its tool printed no rate:\n%s", output)
	}
	return strconv.ParseFloat(found[1], 64)
}
