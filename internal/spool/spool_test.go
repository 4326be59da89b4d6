package spool

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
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
	disk := Disk{Limit: 1 << 30}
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
		disk := Disk{Limit: limit}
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
