package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

// RunOnOwnDaemon is [Run] against a new daemon, whose store is a temporary directory under options.Store.
func RunOnOwnDaemon(ctx context.Context, scenario Scenario, config Config, options launch.Options) (result Result, err error) {
	if options.Store, err = os.MkdirTemp(options.Store, "apogee-bench-"); err != nil {
		return result, fmt.Errorf("making a temporary store: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(options.Store)) }()
	settings := map[string]string{"enableFaultInjection": strconv.FormatBool(config.Chaos)}
	admin := NewCredentials("admin")
	maps.Copy(settings, config.Protection.Settings(admin))
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	daemon, err := launch.Start(ctx, options)
	if err != nil {
		return result, err
	}
	defer daemon.Kill()
	if config.Dialer, err = config.Protection.Prepare(ctx, daemon.Broker, admin); err != nil {
		return result, err
	}
	config.NameServers, config.GRPC, config.ServerUsage = []string{daemon.Namesrv}, daemon.GRPC, daemon.Usage
	result = Run(ctx, scenario, config)
	select {
	case <-daemon.Exited():
		const shownBytes = 4 << 10
		logs := daemon.Logs()
		result.Status = Failed
		result.Error = strings.TrimSpace(result.Error + "\nthe daemon ended during the run:\n" + logs[max(0, len(logs)-shownBytes):])
	default:
	}
	return result, nil
}
