package boxes

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Lines for a box's agent wait in a file beside its record, since a suspended supervisor cannot take a call.
const newsSuffix = ".news"

// Tell leaves one line for the agent of a box from [List].
func (b Box) Tell(line string) error {
	record := filepath.Join(b.state, folder, b.ID)
	f, err := os.OpenFile(record+newsSuffix, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := os.Stat(record); err != nil { // the box has ended
		return os.Remove(f.Name())
	}
	_, err = f.WriteString(line + "\n")
	return err
}

// News returns the lines that have come since the last call.
func (e *Entry) News() (lines []string) {
	file, _ := safefs.ReadFile(e.dir, e.id+newsSuffix, maxRecord) // no file is no news
	for line := range strings.Lines(string(file.Data[min(e.told, len(file.Data)):])) {
		if text, whole := strings.CutSuffix(line, "\n"); whole {
			lines, e.told = append(lines, text), e.told+len(line)
		}
	}
	return lines
}
