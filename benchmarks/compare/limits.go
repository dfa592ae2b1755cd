//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	limitDuration = 500 * time.Millisecond

	// About what comes with each body: on the wire, in the answer, and in the log.
	requestOverhead = 350
	responseSize    = 250
	storedOverhead  = 230
)

// limits are the messages a second that a work's bytes allow in a program that does nothing else with them.
type limits struct {
	sockets float64
	disk    float64 // 0 where acknowledgements do not wait for it
}

func (o *options) measureLimits(t trial) (l limits, err error) {
	c := t.work.config(0)
	requests, err := echoesPerSecond(c.Connections, c.InFlight, c.Batch*c.Size+requestOverhead)
	if err != nil {
		return l, fmt.Errorf("measuring the sockets: %w", err)
	}
	if l.sockets = requests * float64(c.Batch); t.setup.async {
		return l, nil
	}
	open := c.Connections * c.InFlight * c.Batch
	if err := o.settleDisk(); err != nil {
		return l, err
	}
	syncs, err := syncedWritesPerSecond(o.workDir, open*(c.Size+storedOverhead))
	if err != nil {
		return l, fmt.Errorf("measuring the disk: %w", err)
	}
	if l.disk = syncs * float64(open); t.setup.replicated {
		l.disk /= 2 // both copies are on this disk
	}
	return l, nil
}

// syncedWritesPerSecond appends to an allocated file, as a log does.
func syncedWritesPerSecond(dir string, size int) (float64, error) {
	const fileSize = 2 << 30
	file, err := os.CreateTemp(dir, "disk-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := errors.Join(unix.Fallocate(int(file.Fd()), 0, 0, fileSize), file.Sync()); err != nil {
		return 0, err
	}
	block := make([]byte, size)
	rand.Read(block)
	start, writes := time.Now(), 0
	for ; time.Since(start) < 2*limitDuration && writes < fileSize/size; writes++ {
		if _, err := file.Write(block); err != nil {
			return 0, err
		}
		if err := unix.Fdatasync(int(file.Fd())); err != nil {
			return 0, err
		}
	}
	return float64(writes) / time.Since(start).Seconds(), nil
}

// echoesPerSecond counts requests that a server answers without looking at them.
func echoesPerSecond(connections, inFlight, requestSize int) (float64, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	var clients errgroup.Group
	var answered atomic.Int64
	start := time.Now()
	for range connections {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return 0, err
		}
		defer client.Close()
		server, err := listener.Accept()
		if err != nil {
			return 0, err
		}
		go answerBlindly(server, inFlight, requestSize)
		clients.Go(func() error {
			requests, responses := make([]byte, inFlight*requestSize), make([]byte, inFlight*responseSize)
			for ; time.Since(start) < limitDuration; answered.Add(int64(inFlight)) {
				if _, err := client.Write(requests); err != nil {
					return err
				}
				if _, err := io.ReadFull(client, responses); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = clients.Wait()
	return float64(answered.Load()) / time.Since(start).Seconds(), err
}

func answerBlindly(conn net.Conn, inFlight, requestSize int) {
	defer conn.Close()
	requests, responses := make([]byte, inFlight*requestSize), make([]byte, inFlight*responseSize)
	for {
		if _, err := io.ReadFull(conn, requests); err != nil {
			return
		}
		if _, err := conn.Write(responses); err != nil {
			return
		}
	}
}
