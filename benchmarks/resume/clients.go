package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/apogee-mq/apogee/cluster/wait"
)

//go:embed Clients.java
var javaSource []byte

// pauses keeps each client's longest time without a success.
type pauses struct {
	mu       sync.Mutex
	last     map[string]time.Time
	longest  map[string]time.Duration
	failures map[string]int
}

// note takes a line such as "Go producer 3" or "failed Go producer".
func (p *pauses) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == nil {
		p.last, p.longest, p.failures = map[string]time.Time{}, map[string]time.Duration{}, map[string]int{}
	}
	if kind, failed := strings.CutPrefix(line, "failed "); failed {
		p.failures[kind]++
		return
	}
	if last, known := p.last[line]; known {
		p.longest[line] = max(p.longest[line], time.Since(last))
	}
	p.last[line] = time.Now()
}

func (p *pauses) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.longest)
	clear(p.failures)
}

func (p *pauses) summary() (rows []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	byKind := map[string][]float64{}
	for name, last := range p.last {
		kind := strings.TrimRight(name, " 0123456789")
		byKind[kind] = append(byKind[kind], max(p.longest[name], time.Since(last)).Seconds())
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		s := slices.Sorted(slices.Values(byKind[kind]))
		rows = append(rows, fmt.Sprintf("%s (%d) | %.1f s | %.1f s | %.1f s | %d", kind, len(s), s[0], (s[(len(s)-1)/2]+s[len(s)/2])/2, s[len(s)-1], p.failures[kind]))
	}
	return rows
}

func startJava(ctx context.Context, dir, classpath string, p *pauses) error {
	source := filepath.Join(dir, "Clients.java")
	java := exec.CommandContext(ctx, "java", "-Xmx512m", "-Duser.home="+dir,
		"--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow", // or the JVM warns about Netty
		"-cp", classpath, source,
		nameServers, sentTopic, readTopic, fmt.Sprint(pairs), fmt.Sprint((pollPeriod / pairs).Milliseconds()))
	java.Stderr = os.Stderr
	output, err := java.StdoutPipe()
	if err = errors.Join(err, os.WriteFile(source, javaSource, 0o600)); err != nil {
		return err
	}
	if err := java.Start(); err != nil {
		return err
	}
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if strings.Contains(lines.Text(), "Java ") {
				p.note(lines.Text())
			}
		}
	}()
	return nil
}

// startGo returns once every client has been running for a while.
func startGo(ctx context.Context, p *pauses) error {
	rlog.SetLogLevel("fatal")
	resolver := primitive.NewPassthroughResolver(strings.Split(nameServers, ";"))
	for i := range pairs {
		name := fmt.Sprint("go-consumer-", i)
		push, err := rocketmq.NewPushConsumer(consumer.WithNsResolver(resolver), consumer.WithGroupName(name), consumer.WithInstance(name))
		if err != nil {
			return err
		}
		name = fmt.Sprint("go-producer-", i)
		sender, err := rocketmq.NewProducer(producer.WithNsResolver(resolver), producer.WithGroupName(name), producer.WithInstanceName(name))
		if err != nil {
			return err
		}
		if err := errors.Join(push.Subscribe(readTopic, consumer.MessageSelector{}, func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			p.note(fmt.Sprint("Go consumer ", i))
			return consumer.ConsumeSuccess, nil
		}), push.Start(), sender.Start()); err != nil {
			return err
		}
		go func() {
			for wait.For(ctx, interval) {
				if _, err := sender.SendSync(ctx, primitive.NewMessage(sentTopic, []byte("x"))); err != nil {
					p.note("failed Go producer")
				} else {
					p.note(fmt.Sprint("Go producer ", i))
				}
			}
		}()
		wait.For(ctx, pollPeriod/pairs)
	}
	wait.For(ctx, pollPeriod/3) // the first poll comes at another time than the later ones
	return nil
}
