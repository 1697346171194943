package toolchain

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Login is what the user's settings send to a package registry.
type Login struct {
	URL           *url.URL // the server and the base path, without a user
	Authorization string
	Variables     []string // from which the settings take it
}

// Logins returns the logins in a package manager's settings, or in one NAME=VALUE: those within
// a registry's URL, and the lines of an npmrc, as in //HOST/PATH/:_authToken=${NPM_TOKEN}.
func Logins(text string, getenv func(string) string) (logins []Login) {
	registries := Registries(text)
	for _, registry := range registries {
		if u, err := url.Parse(registry); err == nil && u.User != nil && (u.Scheme == "https" || u.Scheme == "http") {
			password, _ := u.User.Password()
			// An index keeps its files outside its own path, so pip sends the login to the whole server.
			logins = append(logins, Login{URL: &url.URL{Scheme: u.Scheme, Host: u.Host}, Authorization: basic(u.User.Username(), password)})
		}
	}
	places := npmPlaces(text)
	for _, place := range slices.Sorted(maps.Keys(places)) {
		var login Login
		get := func(key string) string { return expand(places[place][key], getenv, &login.Variables) }
		password, _ := base64.StdEncoding.DecodeString(get("_password"))
		if token := get("_authToken"); token != "" {
			login.Authorization = "Bearer " + token
		} else if encoded := get("_auth"); encoded != "" {
			login.Authorization = "Basic " + encoded
		} else if len(password) > 0 {
			login.Authorization = basic(get("username"), string(password))
		}
		// A login's line names no scheme. It is sent without TLS only if the user's registry on that host is http://.
		scheme := "https:"
		if host, _, _ := strings.Cut(place[2:], "/"); slices.ContainsFunc(registries, func(r string) bool { return strings.HasPrefix(r+"/", "http://"+host+"/") }) {
			scheme = "http:"
		}
		var err error
		if login.URL, err = url.Parse(scheme + place); err == nil && login.URL.User == nil && login.Authorization != "" {
			logins = append(logins, login)
		}
	}
	return logins
}

// npmPlaces returns the settings that an npmrc has for each //HOST/PATH.
func npmPlaces(text string) map[string]map[string]string {
	places := map[string]map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		name, value, _ := strings.Cut(line, "=")
		name = strings.TrimSpace(name)
		if colon := strings.LastIndexByte(name, ':'); strings.HasPrefix(name, "//") && colon > 2 {
			place := strings.TrimSuffix(name[:colon], "/") + "/"
			if places[place] == nil {
				places[place] = map[string]string{}
			}
			places[place][name[colon+1:]] = strings.Trim(strings.TrimSpace(value), `"'`)
		}
	}
	return places
}

// expand replaces ${NAME} as npm does, and appends each NAME to names.
func expand(value string, getenv func(string) string, names *[]string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	return os.Expand(value, func(reference string) string {
		name, fallback, _ := strings.Cut(strings.TrimSuffix(reference, "?"), ":-")
		*names = append(*names, name)
		return cmp.Or(strings.TrimSpace(getenv(name)), fallback)
	})
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Authorities returns the files of certificates that a package manager's settings name.
func Authorities(text, home string) (paths []string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		at := strings.IndexAny(line, "=:")
		if at < 0 || !slices.Contains(strings.Fields(FileSettings), strings.TrimSpace(line[:at])) {
			continue
		}
		path := strings.Trim(strings.TrimSpace(line[at+1:]), `"'`)
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(home, rest)
		}
		if filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
