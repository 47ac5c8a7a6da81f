package trace

import (
	"errors"
	"io"

	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// Check judges a trace file again. One that was cut off is never a pass.
func Check(path string) (run report.Run, err error) {
	err = read(path, func(r *Reader) (err error) {
		run, err = Judge(r)
		return err
	})
	if err != nil {
		return run, err
	}
	err = run.Narrate(func(seqs map[uint64]bool) (map[uint64]report.Brief, error) { return find(path, seqs) })
	return run, err
}

// Judge judges the rest of a trace. The findings have no stories.
func Judge(r *Reader) (report.Run, error) {
	replay := replay{end: judge.Ending{CutShort: "The trace is cut off: the run that wrote it did not finish."}}
	for {
		e, note, err := r.Next()
		if errors.Is(err, io.EOF) {
			return replay.panel.Judge(r.Header.About, replay.end), nil
		}
		if err != nil {
			return report.Run{}, err
		}
		if e != nil {
			err = replay.event(e)
		} else {
			err = replay.note(note)
		}
		if err != nil {
			return report.Run{}, r.errorf("%w", err)
		}
	}
}

type replay struct {
	panel judge.Panel
	seq   uint64
	end   judge.Ending
	ended bool
}

func (r *replay) event(e *wire.Event) error {
	switch {
	case r.ended:
		return errors.New("an event follows the end of the run; give one trace at a time")
	case e.Seq != r.seq+1 || e.At < r.end.At:
		return errors.New("events are missing or out of order here, so the trace can't be judged")
	}
	r.seq, r.end.At = e.Seq, e.At
	r.panel.Observe(e)
	return nil
}

func (r *replay) note(n *Note) error {
	switch {
	case n.End != nil:
		r.end, r.ended = *n.End, true
	case n.Reset:
		r.panel.Reset()
	case n.Retract != "":
		r.panel.Remove(n.Retract)
	default:
		return r.assert(n)
	}
	return nil
}

func (r *replay) assert(n *Note) error {
	spec, err := judge.ParseKeys(n.Assert)
	if err != nil {
		return err
	}
	spec.Implicit = n.Implicit
	_, err = r.panel.Add(spec)
	return err
}
