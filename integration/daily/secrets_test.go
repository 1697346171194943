//go:build linux

package daily

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestToolchainsShowProgramsAndNoSecrets(t *testing.T) {
	t.Parallel()
	const login = "[global]\nindex-url = https://me:" + rig.Token + "@pypi.test/simple\n"
	for _, c := range []struct{ path, program, needs, secrets string }{
		{"miniconda3/bin", "miniconda3/envs/ml/bin/python3", "miniconda3/conda-meta/a.json miniconda3/lib/x miniconda3/envs/ml/conda-meta/a.json",
			`miniconda3/pkgs/urls.txt miniconda3/notes miniconda3/conda-meta/history miniconda3/etc/jupyter/config.py miniconda3/envs/ml/pip.conf
			miniconda3/envs/ml/conda-meta/state miniconda3/envs/ml/etc/conda/activate.d/vars.sh`},
		{".pyenv/shims", ".pyenv/versions/3/bin/python3", ".pyenv/versions/3/lib/x", ".pyenv/versions/3/pip.conf .pyenv/versions/3/.env .pyenv/cache/x"},
		{".rbenv/shims", ".rbenv/versions/3/bin/ruby", ".rbenv/versions/3/lib/ruby/x", ".rbenv/vars .rbenv/versions/3/etc/gemrc"},
		{".asdf/shims", ".asdf/installs/python/3/bin/python3", ".asdf/installs/python/3/lib/x", ".asdf/installs/python/3/pip.conf .asdf/tmp/x"},
		{".local/share/mise/shims", ".local/share/mise/installs/node/22/bin/node", ".local/share/mise/installs/node/22/lib/x",
			".local/share/mise/installs/node/22/etc/npmrc .local/share/mise/installs/node/22/.npmrc"},
		{".nvm/versions/node/v22/bin", ".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/include/node/x .nvm/versions/node/v22/lib/x",
			".nvm/versions/node/v22/etc/npmrc .nvm/versions/node/v22/backup/x"},
		{"venv/bin", "venv/bin/tool", "venv/pyvenv.cfg venv/lib/x", "venv/pip.conf venv/bin/postactivate venv/bin/activate"},
		{".cargo/bin", ".cargo/bin/cargo", ".rustup/toolchains/x", ".cargo/credentials.toml .cargo/bin/.env"},
		{".local/share/pnpm", ".local/share/pnpm/pnpm", ".local/share/pnpm/global/5/x", ".local/share/pnpm/store/v3/files/x"},
		{"bin", "bin/deploy.sh", "bin/common.sh", "bin/.env bin/deploy.pem bin/token bin/secrets.sh bin/old/.env"},
		{"work/billing/bin", "work/billing/bin/bill", "", "work/billing/.env work/billing/lib/keys.rb work/billing/share/x"},
	} {
		t.Run(c.path, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			w.AddPath(w.Mkdir("~/" + c.path))
			job := w.Write("~/"+c.program, "#!/bin/sh\necho runs")
			for path := range strings.FieldsSeq(c.needs) {
				job += "; test -s " + w.Write("~/"+path, "code")
			}
			for path := range strings.FieldsSeq(c.secrets) {
				text := login
				if strings.HasSuffix(path, "activate") || strings.HasSuffix(path, ".sh") {
					text = "export STRIPE_KEY=" + rig.Token + "\n"
				}
				w.Write("~/"+path, text)
			}
			const search = "grep -rsl " + rig.Token + " ~ || true"
			if found := w.Sh(search).OK().Stdout; len(strings.Fields(found)) != len(strings.Fields(c.secrets)) {
				t.Fatalf("outside, the search finds only %s", found)
			}
			w.Box(job + "; " + search).Prints("runs")
		})
	}
}

func TestAWrapperThatExportsAKeyStaysOutside(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.AddPath(w.Mkdir("~/bin"))
	w.Write("~/bin/claude-work", "#!/bin/sh\nexport ANTHROPIC_API_KEY="+rig.Token+"-4fT9xQ2mLp7w\nexec claude")
	w.Write("~/bin/deploy.sh", "#!/bin/sh\nGITHUB_TOKEN='"+rig.Token+"4fT9xQ2mLp7w' gh release create")
	w.Write("~/bin/build", "#!/bin/sh\nexport JAVA_OPTS='-Xmx2048m -Dfile.encoding=UTF-8'\nSORT_KEY=name\nTOKEN=$(pass token)\necho runs")
	const search = "grep -rsl " + rig.Token + " ~/bin | wc -l"
	w.Sh("chmod +x ~/bin/*; " + search).Prints("2")
	w.Box("build 2>/dev/null; " + search).Prints("runs\n0").Says("nsbox allow")
}

func TestAnEnvironmentOnPathStillActivates(t *testing.T) {
	t.Parallel()
	rig.Need(t, "/usr/bin/python3")
	w := rig.New(t)
	w.Sh("/usr/bin/python3 -m venv --without-pip ~/venv; echo 'export STAGE=dev\nexport API_KEY=" + rig.Token + "' >>~/venv/bin/activate").OK()
	w.AddPath("~/venv/bin")
	const job = `. ~/venv/bin/activate; python -c 'import sys; print(sys.prefix)'; echo $STAGE $API_KEY`
	w.Sh(job).Prints(w.Path("~/venv") + "\ndev " + rig.Token)
	w.Box(job).Prints(w.Path("~/venv") + "\ndev").Quiet()
}
