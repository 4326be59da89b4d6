package spool

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/budget"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

func onLoop(t *testing.T, f func(*reactor.Task) error) error {
	t.Helper()
	loop, err := reactor.Start(0, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = loop.Stop() })
	return loop.Do(f)
}

func TestQueuesKeepTheirOrder(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const memory, maxRow = 500, 200
	disk := newDisk(1 << 30)
	defer disk.Close()
	err := onLoop(t, func(task *reactor.Task) error {
		random := rand.New(rand.NewPCG(1, 2))
		var queues [3]Queue
		var want [3][][]byte
		for i := range queues {
			queues[i].Reset(&disk, memory)
		}
		for step := range 6000 {
			i := random.IntN(len(queues))
			q := &queues[i]
			if filling := step/1000%2 == 0; random.IntN(10) < 2 != filling {
				row := bytes.Repeat([]byte{byte(step)}, random.IntN(maxRow))
				want[i] = append(want[i], row)
				if err := q.Push(task, row); err != nil {
					return err
				}
				continue
			}
			row, err := q.Pop(task)
			switch {
			case err != nil || row == nil && len(want[i]) == 0:
			case row == nil || len(want[i]) == 0 || !bytes.Equal(row, want[i][0]):
				err = fmt.Errorf("step %d: popped %v", step, row)
			case q.Held() > 4*(memory+maxRow):
				err = fmt.Errorf("step %d: %d bytes in memory", step, q.Held())
			default:
				want[i] = want[i][1:]
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if files, _ := os.ReadDir(dir); err != nil || disk.size == 0 || len(files) > 0 {
		t.Errorf("error %v, %d bytes on disk, files %v", err, disk.size, files)
	}
}

func TestFailuresAreReported(t *testing.T) {
	for dir, limit := range map[string]int64{t.TempDir(): 100, t.TempDir() + "/missing": 1 << 20} {
		t.Setenv("TMPDIR", dir)
		disk := newDisk(limit)
		err := onLoop(t, func(task *reactor.Task) (err error) {
			var q Queue
			q.Reset(&disk, 10)
			for i := 0; i < 100 && err == nil; i++ {
				err = q.Push(task, []byte("a row"))
			}
			return err
		})
		if disk.Close(); codec.ErrorCode(err) != codec.ErOutOfResources {
			t.Errorf("in %s: got %v", dir, err)
		}
	}
}

func newDisk(limit int64) Disk {
	d := Disk{Limit: limit, Memory: &budget.Budget{}, Space: &budget.Budget{}}
	d.Memory.SetLimit(1 << 30)
	d.Space.SetLimit(1 << 30)
	return d
}

func TestDisksShareTheirBudgets(t *testing.T) {
	const rows, size = 100, 1 << 10
	for name, memory := range map[string]int{"memory": 1 << 20, "space": size} {
		first := newDisk(1 << 30)
		first.Memory.SetLimit(rows * size * 3 / 2)
		first.Space.SetLimit(rows * size * 3 / 2)
		second := first
		fill := func(d *Disk) error {
			return onLoop(t, func(task *reactor.Task) (err error) {
				var q Queue
				q.Reset(d, memory)
				for i := 0; i < rows && err == nil; i++ {
					err = q.Push(task, make([]byte, size))
				}
				return err
			})
		}
		if one, two := fill(&first), fill(&second); one != nil || codec.ErrorCode(two) != codec.ErOutOfResources {
			t.Errorf("%s: the first got %v, and the second %v", name, one, two)
		}
		first.Close()
		second.Close()
		if err := fill(&second); err != nil {
			t.Errorf("%s: after both were closed: %v", name, err)
		}
		second.Close()
	}
}
