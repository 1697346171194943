package config

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/session/internal/envfile"
)

// The error of each parser here is the hint: it says what a good value is.

func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(words, text) {
			return "", errors.New("give one of " + strings.Join(words, ", "))
		}
		return text, nil
	}
}

func parseText(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("give a value, or leave the option out")
	}
	return text, nil
}

func parseName(text string) (string, error) {
	if !envfile.ValidName(text) {
		return "", errors.New("give the name of a variable, not its value")
	}
	return text, nil
}

func parseEnv(text string) (string, error) {
	name, _, sets := strings.Cut(text, "=")
	if !sets {
		name = strings.TrimSuffix(name, "*")
	}
	if !envfile.ValidName(name) {
		return "", errors.New("give NAME, PREFIX_* or NAME=VALUE, with letters, digits and _ in NAME")
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	if text != "true" && text != "false" {
		return false, errors.New("give true or false")
	}
	return text == "true", nil
}

// parseFlagBool is for flags that no config has. It also takes 1, 0, t and f, as Go's flags do.
func parseFlagBool(text string) (bool, error) {
	if value, err := strconv.ParseBool(text); err == nil {
		return value, nil
	}
	return parseBool(text)
}

// A SessionID names a session or, unless Turn is zero, one of its turns.
type SessionID struct{ Session, Turn int }

// ParseSession reads an ID such as 12 or 12.3.
func ParseSession(text string) (id SessionID, err error) {
	session, turn, hasTurn := strings.Cut(strings.TrimSpace(text), ".")
	if id.Session, err = strconv.Atoi(session); err == nil && hasTurn {
		id.Turn, err = strconv.Atoi(turn)
	}
	if err != nil || id.Session < 1 || hasTurn && id.Turn < 1 {
		return SessionID{}, errors.New("give an ID from nsbox sessions")
	}
	return id, nil
}

func parseInclude(text string) (string, error) {
	text = strings.TrimSpace(text)
	_, bad := filepath.Match(text, "")
	leaves := !filepath.IsLocal(strings.TrimPrefix(text, "/")) || strings.HasPrefix(text, "~/")
	if bad != nil || leaves || strings.HasPrefix(text, "!") {
		return "", errors.New("give a glob for a folder in the project, such as target or web/.cache")
	}
	return text, nil
}

// PortMap is a value of [Publish]: the box's port Box appears at the host's port
// Host. The zero value stands for "none".
type PortMap struct{ Host, Box int }

func (p PortMap) String() string {
	if p.Host == p.Box {
		return strconv.Itoa(p.Box)
	}
	return strconv.Itoa(p.Host) + ":" + strconv.Itoa(p.Box)
}

func parsePublish(text string) (PortMap, error) {
	if text == "none" {
		return PortMap{}, nil
	}
	hostText, boxText, moved := strings.Cut(text, ":")
	if !moved {
		boxText = hostText
	}
	host, hostErr := parsePort(hostText)
	box, boxErr := parsePort(boxText)
	if hostErr != nil || boxErr != nil {
		return PortMap{}, errors.New("give a port from 1 to 65535, or two as HOST:BOX")
	}
	return PortMap{int(host), int(box)}, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("give a port from 1 to 65535")
	}
	return uint16(port), nil
}

func parseCount(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return 0, errors.New("give a whole number, such as 500")
	}
	return n, nil
}

// parseDuration takes a bare number as seconds, as timeout(1) does.
func parseDuration(text string) (time.Duration, error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d < 0 {
		return 0, errors.New("give a duration such as 90s, 10m or 1h30m")
	}
	return d, nil
}

// parseSize takes K, M, G and T as powers of 1024, also with B or iB after them.
func parseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.ToLower(strings.TrimSpace(unit))
	power := slices.IndexFunc([]string{"", "k", "m", "g", "t"}, func(u string) bool {
		return unit == u || unit == u+"b" || u != "" && unit == u+"ib"
	})
	size := math.Ldexp(n, 10*power)
	partOfByte := power == 0 && strings.Contains(text, ".")
	if err != nil || power < 0 || size >= 1<<62 || partOfByte {
		return 0, errors.New("give a size such as 512M or 2G")
	}
	return int64(math.Ceil(size)), nil
}

// parseMemory has a lower bound, which also catches a size whose unit was forgotten.
func parseMemory(text string) (int64, error) {
	size, err := parseSize(text)
	if err == nil && size != 0 && size < 16<<20 {
		err = errors.New("give a size of at least 16M, such as 4G, or 0 for no limit")
	}
	return size, err
}

func parseCPUs(text string) (float64, error) {
	text = strings.TrimSpace(text)
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "0123456789.") != "" || n != 0 && n < 0.01 || n > 10_000 {
		return 0, errors.New("give a number of cores from 0.01 to 10000, such as 2 or 1.5, or 0 for no limit")
	}
	return n, nil
}

// positive refuses zero, which could mean either nothing or no limit.
func positive(parse func(string) (int64, error)) func(string) (int64, error) {
	return func(text string) (int64, error) {
		n, err := parse(text)
		if err == nil && n == 0 {
			err = errors.New("give more than 0")
		}
		return n, err
	}
}

// parseSSHHost takes only what stays one plain word in an ssh_config and in a shell.
func parseSSHHost(text string) (string, error) {
	text = strings.TrimSpace(text)
	target, port, hasPort := strings.Cut(text, ":")
	_, portErr := strconv.ParseUint(port, 10, 16)
	plain := func(name string) bool {
		return name != "" && name[0] != '-' && len(name) < 256 && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
	}
	user, host, hasUser := strings.Cut(target, "@")
	if !plain(user) || hasUser && !plain(host) || hasPort && portErr != nil {
		return "", errors.New("give a host or an alias of ~/.ssh/config, such as github.com or git@example.com:2222")
	}
	return text, nil
}

// parseSecret takes the name of a key's variable, or registry:HOST with an optional =VARIABLE.
func parseSecret(s string) (string, error) {
	host, variable, isRegistry := CutRegistry(s)
	if !isRegistry {
		return parseName(s)
	}
	if _, _, err := allowlist.SplitHost(host); err != nil {
		return "", errors.New("give registry:HOST, or registry:HOST=VARIABLE")
	}
	if strings.Contains(s, "=") {
		if _, err := parseName(variable); err != nil {
			return "", err
		}
	}
	return s, nil
}

// CutRegistry splits a value of [Secret] that lends a registry's login.
func CutRegistry(value string) (host, variable string, ok bool) {
	rest, ok := strings.CutPrefix(value, "registry:")
	host, variable, _ = strings.Cut(rest, "=")
	return host, variable, ok
}
