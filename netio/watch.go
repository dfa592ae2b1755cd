package netio

import (
	"time"
)

// Sweeps come faster while a socket has a backlog, since only a visit shows that it has drained.
const (
	slowSweep = time.Second
	fastSweep = 50 * time.Millisecond
)

const faultNotReading = "it does not read its replies"

// watch closes connections that are stalled, deaf or idle.
func (s *Server) watch() {
	slow := min(slowSweep, s.cfg.IdleTimeout/2, s.cfg.StallTimeout/2)
	timer := time.NewTimer(slow)
	defer timer.Stop()
	for backlogged := s.backlogged; ; {
		select {
		case <-s.closing:
			return
		case <-backlogged:
			backlogged = nil
			timer.Reset(fastSweep)
		case <-timer.C:
			if backlogged = nil; s.sweep() {
				timer.Reset(fastSweep)
			} else {
				backlogged = s.backlogged
				timer.Reset(slow)
			}
		}
	}
}

func (s *Server) watchClosely() {
	select {
	case s.backlogged <- struct{}{}:
	default:
	}
}

// sweep tells whether any connection has a backlog.
func (s *Server) sweep() (backlog bool) {
	now, deafTimeout := s.now(), s.cfg.StallTimeout
	if s.replies.crowded() {
		deafTimeout = min(deafTimeout, ShortPatience)
	}
	s.eachConn(func(c *Conn) {
		c.mu.Lock()
		stalled := c.patience > 0 && now-c.readAt > c.patience
		behind, deaf := c.outbox.backlog > 0, c.outbox.stuckFor > deafTimeout
		idle := now-c.activeAt > s.cfg.IdleTimeout && c.held == charges{}
		c.mu.Unlock()
		switch {
		case stalled:
			c.closeFor("it stalled before the end of a frame")
		case deaf:
			c.closeFor(faultNotReading)
		case behind:
			backlog = true
			c.wake()
		case idle:
			s.log.Debug().Stringer("client", c.remote).Msg("closing an idle connection")
			c.Close()
		}
	})
	return backlog
}

// closeWorstReader closes the connection that has kept the most reply bytes longest, among those whose
// sockets have taken nothing for at least so long. It tells whether there was one.
func (s *Server) closeWorstReader(stuckFor time.Duration) bool {
	var worst *Conn
	var worstScore int64
	s.eachConn(func(c *Conn) {
		c.mu.Lock()
		defer c.mu.Unlock()
		o := &c.outbox
		if score := o.unsent * (o.stuckFor + fastSweep).Milliseconds(); o.stuckFor >= stuckFor && score > worstScore {
			worst, worstScore = c, score
		}
	})
	if worst != nil {
		worst.closeFor(faultNotReading)
	}
	return worst != nil
}
