# Sourced from the top of the checkout. Installs again only when pyproject.toml has changed.
# PYTHON names the interpreter, VENV the folder of its environment, and PINS versions to hold to.
venv="${VENV:-$PWD/.cache/venv}"
programs="$venv/bin"
[[ $OSTYPE != msys* && $OSTYPE != cygwin* ]] || programs="$venv/Scripts"
if ! cmp -s pyproject.toml "$venv/pyproject.toml"; then
  "${PYTHON:-python3}" -m venv "$venv"
  "$programs/pip" install --quiet --disable-pip-version-check --editable '.[dev,embeddings,postgres,training]' ${PINS:-}
  cp pyproject.toml "$venv/pyproject.toml"
fi
export PATH="$programs:$PATH"
