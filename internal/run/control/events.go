package control

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// maxBehind is how many events wait for one follower. Traffic never does.
	maxBehind    = 2 * trace.WindowSize
	writeTimeout = 30 * time.Second
)

func (s *Server) wait(w http.ResponseWriter, r *http.Request) error {
	q := struct {
		Since   uint64        `yaml:"since"`
		Timeout time.Duration `yaml:"timeout"`
	}{Timeout: 30 * time.Second}
	if err := query(r, &q); err != nil {
		return err
	}
	body, err := document(r)
	if err != nil {
		return err
	}
	condition, err := s.live.ParseCondition(body)
	if err != nil {
		return err
	}
	met, stop := s.live.Engine.Await(condition, q.Since)
	defer stop()
	select {
	case e := <-met:
		return reply(w, http.StatusOK, e)
	case <-time.After(q.Timeout):
		return refusal(http.StatusRequestTimeout, "the condition was not met within %s", q.Timeout)
	case <-r.Context().Done():
		return errStopping
	}
}

// events writes JSON Lines. A follower that falls too far behind gets a Refusal as its last line.
func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	var q struct {
		Since  uint64 `yaml:"since"`
		Follow bool   `yaml:"follow"`
	}
	if err := query(r, &q); err != nil {
		return err
	}
	queue, behind := make(chan *wire.Event, maxBehind), false
	stop := s.live.Engine.Follow(q.Since, func(e *wire.Event) {
		switch {
		case behind:
		case len(queue) == maxBehind:
			behind = true
			close(queue)
		default:
			kept := *e
			kept.Items = slices.Clone(e.Items)
			queue <- &kept
		}
	})
	defer stop()
	if !q.Follow {
		stop()
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	stream(w, r, queue, q.Follow)
	return nil
}

func stream(w http.ResponseWriter, r *http.Request, queue <-chan *wire.Event, follow bool) {
	conn, lines := http.NewResponseController(w), json.NewEncoder(w)
	defer func() { _ = conn.SetWriteDeadline(time.Time{}) }()
	for {
		if len(queue) == 0 && (!follow || conn.Flush() != nil) {
			return
		}
		select {
		case e, open := <-queue:
			_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
			if !open {
				_ = lines.Encode(refusal(http.StatusGone, "the reader fell behind by the limit of %d events", maxBehind))
				return
			}
			if lines.Encode(e) != nil {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}
