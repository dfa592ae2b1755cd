package launch

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has cost.
type Usage struct {
	CPU             time.Duration // user and system time so far
	AnonymousMemory int64         // resident bytes that no file backs
}

// Usage reads /proc, so it fails on systems other than Linux.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	status, err := proc.NewStatus()
	return Usage{CPU: time.Duration(stat.CPUTime() * float64(time.Second)), AnonymousMemory: int64(status.RssAnon)}, err
}
