package toolchain

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// neverAsked are the programs whose files in the home are no request. Their files are caches, or come
// along in another way, or an option such as --ssh serves them. Docker's are useless without its socket.
const neverAsked = `git gh ssh gpg nsbox sh bash zsh fish env test less vim nvim docker podman node npm npx pnpm yarn bun deno
	python python3 pip pipx uv poetry conda go cargo rustup java gradle mvn ruby gem bundle mise asdf pyenv rbenv nodenv volta dotnet jj`

// unusualPlaces are where programs keep credentials under another name than their own.
var unusualPlaces = map[string]string{
	"kubectl": ".kube", "helm": ".kube", "az": ".azure", "gsutil": ".config/gcloud", "bq": ".config/gcloud",
	"terraform": ".terraform.d/credentials.tfrc.json", "tofu": ".terraform.d/credentials.tfrc.json", "sops": ".config/sops",
	"psql": ".pgpass .pg_service.conf", "mysql": ".my.cnf", "vault": ".vault-token", "twine": ".pypirc", "pass": ".password-store",
	"glab": ".config/glab-cli", "flyctl": ".fly/config.yml", "vercel": ".local/share/com.vercel.cli", "wrangler": ".config/.wrangler",
	"git-credential-store": ".git-credentials .config/git/credentials",
}

// browsers are where test tools keep the browsers that they have downloaded.
var browsers = map[string]string{"playwright": ".cache/ms-playwright", "cypress": ".cache/Cypress", "puppeteer": ".cache/puppeteer"}

// Own is a file or folder in the home that belongs to one program.
type Own struct {
	Program     string
	Path        string // relative to the home
	Real        string
	Credentials bool // it is known to hold some
}

// MayAsk reports whether a program's files in the home may become a request.
func MayAsk(program string) bool { return program != "" && !listed(neverAsked, program) }

// OwnFiles returns what the programs in use keep in the home, by the conventions ~/.NAME,
// ~/.NAMErc, ~/.NAME.EXT, ~/.config/NAME and ~/.local/share/NAME. It lists those three folders, which
// is quicker than trying four paths for each word of a Makefile.
func (h *hostFiles) OwnFiles(isUsed func(program string) bool) (found []Own) {
	bases := map[string]string{
		".config/": h.place("XDG_CONFIG_HOME", ".config"), ".local/share/": h.place("XDG_DATA_HOME", ".local/share"), ".": h.home,
	}
	owners := map[string]string{} // by path
	for prefix, dir := range bases {
		for _, e := range list(dir) {
			name, hidden := strings.CutPrefix(e.Name(), ".")
			if hidden != (prefix == ".") {
				continue
			}
			for _, program := range []string{name, strings.TrimSuffix(name, "rc"), withoutFormat(name)} {
				if isUsed(program) {
					owners[prefix+name] = program
				}
			}
		}
	}
	for program, places := range unusualPlaces {
		for path := range strings.FieldsSeq(places) {
			if isUsed(program) {
				owners[path] = max(owners[path], program)
			}
		}
	}
	for program, path := range browsers {
		if isUsed(program) {
			owners[path] = program
		}
	}
	for _, path := range slices.Sorted(maps.Keys(owners)) {
		onHost := h.home + "/" + path
		for _, prefix := range []string{".config/", ".local/share/"} {
			if rest, ok := strings.CutPrefix(path, prefix); ok {
				onHost = bases[prefix] + "/" + rest
			}
		}
		if rest, ok := strings.CutPrefix(path, ".cache/"); ok {
			onHost = h.place("XDG_CACHE_HOME", ".cache") + "/" + rest
		}
		p, err := h.host.Resolver.Resolve(onHost)
		if err != nil || h.writable(p.Real) || h.IsBroad(p.Real) || p.Mode.Type()&^fs.ModeDir != 0 ||
			slices.ContainsFunc(h.host.Private, func(dir string) bool { return hostpath.Overlap(dir, p.Real) }) {
			continue
		}
		found = append(found, Own{owners[path], path, p.Real, h.offLimits(p) || h.HoldsCredentials(h.home+"/"+path)})
	}
	return found
}

// withoutFormat cuts the extension off the name of a file of settings.
func withoutFormat(name string) string {
	if ext := filepath.Ext(name); ext != "" && listed(".conf .cfg .ini .json .toml .yaml .yml", ext) {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// HoldsCredentials reports whether a real path is, holds or lies in a known place for credentials.
func (h *hostFiles) HoldsCredentials(real string) bool {
	name, inHome := strings.CutPrefix(real, h.home+"/")
	places := strings.Fields(strings.Join(slices.Collect(maps.Values(unusualPlaces)), " "))
	return inHome && slices.ContainsFunc(append(places, hostpath.Credentials...), func(place string) bool { return hostpath.Overlap(place, name) })
}
