"""Secrets are assembled from pieces here, so that scanners do not take this file for a leak."""

import random
import string
import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from truemem.redact import holds_personal_data, holds_random_value, holds_secret, redact

RANDOM = "q7Zr2LmX9v" + "B4nK8sT1wY" + "6cH3dF5gJ0" + "pA2eU7iO4x"
HEX = "9f86d081884c7d65" + "9a2feaa0c55ad015"
PASSWORD = "hunt" + "er2!x"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"

ISSUED = [
    *(prefix + "-" + RANDOM for prefix in ("sk", "sk-proj", "sk-ant-api03", "glpat", "xoxb-1234", "GOCSPX", "xai")),
    *(prefix + "_" + RANDOM for prefix in ("ghp", "github_pat", "sk_live", "whsec", "npm", "hf", "dckr_pat")),
    *(prefix + HEX for prefix in ("key-", "tskey-auth-", "nvapi-", "glsa_", "sb_secret_", "figd_", "dp.st.dev.")),
    "AKIA" + "IOSFODNN7EXAMPLE",
    "AIza" + RANDOM[:35],
    "SG." + RANDOM[:22] + "." + RANDOM,
    "dop_v1_" + HEX + HEX,
    "123456789:" + "AA" + RANDOM[:33],
    "eyJ" + "hbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + RANDOM[:20],
    RANDOM,
]
PASSWORD_PLACES = [
    "postgres://app:{}@db.internal:5432/shop",
    "redis://:{}@localhost",
    "app:{}@tcp(localhost:3306)/shop",
    "Server=db;User Id=sa;Password={};Encrypt=true",
    "jdbc:mysql://db/shop?user=app&password={}&ssl=true",
    "export DB_PASSWORD={}",
    "PGPASSWORD={} psql",
    "DB_PASS='{}'",
    '{{"password": "{}", "user": "app"}}',
    "db:\n  password: {}\n  port: 5432",
    "**Password:** {}",
    "<password>{}</password>",
    "deploy --password {} --force",
    "deploy --db-password={}",
    "mysql -u root -p{} shop",
    "curl -u admin:{} localhost",
    "docker login -u me -p {}",
    "sshpass -p {} ssh box",
    "redis-cli -h cache -a {}",
    "Log in as admin with password {} and look around.",
    "I changed the password to {} yesterday",
    "The password for the staging database is now {}.",
    "The password to the server is {}",
    "my password is: {}",
]
SENTENCES = [
    "The password is {}.",
    "La password del database è {}",
    "La contraseña es {}",
    "la contrasena de la base de datos es {}",
    "Le mot de passe est {}",
    "Das Datenbankpasswort lautet {}",
    "A senha do banco é {}",
    "Het wachtwoord is {}",
    "Hasło do bazy brzmi {}",
    "Veritabanı şifresi: {}",
    "Пароль от базы — {}",
    "パスワードは{}です",
    "数据库密码是{}。",
    "비밀번호는 {}입니다",
    "كلمة المرور هي {}",
    "पासवर्ड {} है",
]
TOKEN_PLACES = [
    "Authorization: Bearer {}",
    'curl -H "X-Api-Key: {}" localhost',
    "Cookie: session={}",
    "https://{}@git.internal/shop.git",
    "https://api.internal/v1?access_token={}&page=2",
    "STRIPE_KEY={}",
    "SECRET_KEY_BASE={}",
    "client_secret: {}",
    "cli --token {}",
    "Our API key is {}",
    "La clave de API es {}",
    "Der API-Schlüssel ist {}",
    "APIキーは{}です",
    "токен: {}",
]
HARMLESS = [
    "The token is stored in Vault",
    "Passwords are hashed with bcrypt",
    "The password is required.",
    "The password is hashed.",
    "The password is in 1Password",
    "The password is argon2id-hashed",
    "The password hashing is argon2id",
    "The password must be 12 characters",
    "The password for staging is kept in .env",
    "Send the password to Alice",
    "Never log the password, token or API key.",
    "Passwords: never log them",
    "The token is valid for 3600 seconds",
    "The token was added in commit " + HEX,
    "The API key is OPENAI_API_KEY",
    "The token is base64-encoded",
    "Fixed in da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "The tenant is 123e4567-e89b-12d3-a456-426614174000",
    "See src/components/UserProfile2/AccountSettingsPanel.tsx",
    "Use AbstractSingletonProxyFactoryBean2Adapter",
    "password = os.environ['DB_PASSWORD']",
    "connect(password=db_password)",
    "password: str",
    "DB_PASSWORD=${DB_PASSWORD}",
    "PASSWORD_FILE=/run/secrets/db",
    "TOKEN=$GITHUB_TOKEN",
    "api_key=<your key>",
    "max_tokens=4096",
    "tokenizer: cl100k_base",
    "cache_key=user42",
    "postgres://app:$PASSWORD@db/shop",
    "http://localhost:3000/@vite/client",
    "git@github.com:shop/web.git",
    "Use the --password flag",
    "docker run -p 8080:80 mysql",
    "Use sk-learn-style-estimators-everywhere",
    "La contraseña es obligatoria.",
    "Le mot de passe est haché.",
    "Das Passwort ist erforderlich.",
    "Hasło jest wymagane.",
    "Şifre asla loglanmaz",
    "Пароль хранится в Vault",
    "パスワードはbcryptでハッシュ化する",
    "密码是加密存储的",
    "비밀번호는 Vault에 저장한다",
    "पासवर्ड ज़रूरी है",
]


@pytest.mark.parametrize("key", ISSUED, ids=range(len(ISSUED)))
def test_a_key_is_known_by_its_form(key):
    assert redact(f"Use {key} here") == "Use [REDACTED] here"
    assert redact(f"用{key}吧") == "用[REDACTED]吧"
    assert holds_secret(key)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        *((place, PASSWORD) for place in PASSWORD_PLACES + SENTENCES),
        *((place, "swordfish") for place in SENTENCES),
        *((place, HEX) for place in TOKEN_PLACES),
        ('The password is "{}"', "correct horse battery"),
        ("Hasło to {}", PASSWORD),
        ("ŞİFREM {}", PASSWORD),
        ("mongodb://app:{}@db/shop", "p@ss:w0rd"),
        ("TOKEN={} make", HEX * 20),
        ("Authorization: Bearer {}", "123e4567-e89b-12d3-a456-426614174000"),
        ("pw is {}", "hunter2"),
        ("The passphrase is {}.", "purple monkey dish washer"),
    ],
)
def test_only_the_secret_is_removed(place, secret):
    cleaned = redact(place.format(secret))
    assert cleaned == place.format("[REDACTED]")
    assert redact(cleaned) == cleaned
    assert not holds_secret(cleaned)


def test_a_private_key_goes_whole_even_when_cut_short():
    body = f"\n{RANDOM}\n{HEX}\n"
    assert redact(f"a {PEM}{body}{PEM.replace('BEGIN', 'END')} b") == "a [REDACTED] b"
    assert redact(f"a {PEM}{body}Use tabs") == "a [REDACTED]\nUse tabs"


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_about_secrets_is_left_alone(text):
    assert redact(text) == text
    assert not holds_secret(text)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Use tabs <private>my salary</private> always", "Use tabs always"),
        ("Use tabs <PRIVATE>my\nsalary</Private>", "Use tabs"),
        ("Use tabs <private>never closed", "Use tabs"),
        ("a <private>b <private>c</private> d</private> e", "a e"),
        ("<private>all of it</private>", ""),
        ("ssh -i <private-key> box", "ssh -i <private-key> box"),
        ("my salary is<private>high", "my salary is"),
        ("Use tabs <Private>never closed", "Use tabs"),
        ("a<Private>b</Private> c", "a c"),
        ("Use Box<Private> here <private>b</private> c", "Use Box<Private> here c"),
        ("Use Box<Private> here <private>never closed", "Use Box<Private> here"),
    ],
)
def test_private_text_is_dropped(text, kept):
    assert redact(text) == kept


@pytest.mark.parametrize(
    "text",
    [
        "Write to someone.else@gmail.com",
        "Call +44 20 7946 0958",
        "(415) 555-0132",
        "my phone is 07700900123",
        "电话13800138000",
        "Card 4111 1111 1111 1111",
        "DE89 3704 0044 0532 0130 00",
        "123-45-6789",
        "Mi DNI es 12345678Z",
        "Mój PESEL to 44051401359",
        "RSSMRA85T10A562S",
        "221B Baker Street, London",
        "12 rue de la Paix",
        "Abito in Via Roma 12",
        "Hauptstraße 5, Berlin",
        "ул. Ленина, д. 5",
        "Atatürk Caddesi No: 5",
        "中山路100号",
        "西新宿2丁目8-1",
        "서울시 강남구 테헤란로 152",
    ],
)
def test_personal_data_is_noticed(text):
    assert holds_personal_data(text)


@pytest.mark.parametrize(
    "text",
    [
        "Ports 8080 8081 8082 8083",
        "Listen on 192.168.100.200:5432",
        "Version 10.15.7 on 2026-03-02 09:07:01",
        "git@github.com:shop/web.git",
        "ssh alice@build.acme.com",
        "react@18.2.0 and icon@2x.png",
        "Use test@example.com in fixtures",
        "Migration 20260302090701 ran at 1772438821000",
        "123e4567-e89b-12d3-a456-426614174000",
        "Connect via Redis 7",
        "The mobile build of 2026-03-02",
        "The limit is 10000000 rows",
        "Passport 0.7 handles login",
    ],
)
def test_technical_numbers_are_not_personal(text):
    assert not holds_personal_data(text)


PIECES = ["password", "token", " is ", "=", ": ", " ", "\n", '"', "<private>", "</private>", "://", "@", "a", "\ud800"]


@given(st.lists(st.sampled_from([*PIECES, PASSWORD, HEX, RANDOM, PEM]) | st.text(max_size=3), max_size=12).map("".join))
@example("password\x1b-----BEGIN RSA " + "PRIVATE KEY-----=")
@example(f'<add key="Password" value="{PASSWORD}"/>')
@example(f"{HEX}A{PEM}")
def test_redacting_twice_changes_nothing(text):
    once = redact(text)
    assert redact(once) == once
    assert holds_personal_data(text) in (True, False)


@pytest.mark.parametrize("unit", ["password=", "token ", "://a:", "<private>", PEM, "sk-", "eyJ", "1 ", "a@", "A", '"'])
def test_long_repetition_does_not_hide_a_secret_before_it(unit):
    """A pattern that backtracked would run into the suite's time limit here."""
    text = f"password={PASSWORD} " + unit * 30_000
    assert PASSWORD not in redact(text)
    assert not holds_personal_data(text)


@pytest.mark.parametrize(
    "place",
    [
        "pw: {}",
        "creds are admin/{}",
        "login with admin / {}",
        "use {} as the password",
        "{} is the root password",
        "пароль от базы {}",
        "ＰＡＳＳＷＯＲＤ＝{}",
        "password:\n  {}",
        "| password | {} |",
        "- name: DB_PASSWORD\n  value: {}",
        '<add key="Password" value="{}"/>',
        "define('DB_PASSWORD', '{}');",
    ],
)
def test_a_password_is_found_beside_or_before_its_name(place):
    assert redact(place.format(PASSWORD)) == place.format("[REDACTED]")


@pytest.mark.parametrize(
    "place", ["the datadog key is {}", "https://maps.test/?key={}&z=3", "токен бота {}", "المفتاح هو {}"]
)
def test_a_long_key_needs_only_a_loose_name(place):
    assert redact(place.format(HEX)) == place.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        f"the token bug was fixed in {HEX}9a2feaa0",
        "the password form broke in 4be91c07",
        "login with oauth/google",
        "password:\n  minLength2: 8",
        "argon2id is the password hash",
        "fields = ['password', 'address_line1']",
    ],
)
def test_loose_wording_spares_what_is_no_secret(text):
    assert redact(text) == text


@pytest.mark.parametrize("text", ["رقم هاتفي ٠٥٠١٢٣٤٥٦٧", "電話は０９０-１２３４-５６７８"])
def test_digits_of_other_scripts_are_personal_too(text):
    assert holds_personal_data(text)


def test_a_private_tag_may_hold_spaces_and_attributes():
    assert redact('a <private why="x">b</private > c') == "a c"


@pytest.mark.parametrize(
    "place",
    [
        "the root pw is `{}`",
        "pass for staging is {}",
        "the key for the mailer is {}",
        "the password (for both envs) is {}",
        "my token's {}",
        "recovery code {}",
    ],
)
def test_a_random_value_needs_only_an_everyday_name(place):
    assert redact(place.format(RANDOM[:12])) == place.format("[REDACTED]")


def test_a_pin_is_a_secret_unless_it_is_on_a_board():
    assert redact("the PIN is 482193, and the relay pin is 13") == "the PIN is [REDACTED], and the relay pin is 13"


@pytest.mark.parametrize(
    "text",
    [
        "the primary key is userId2",
        "the cache key is Orders:v2:2026",
        "pass Base64Url to the encoder",
        "pin numpy to 1.26.4",
        "the token's lifetime is 3600",
        "the password's length is checked",
        "the password's hash goes in the users table",
    ],
)
def test_everyday_names_spare_what_is_no_secret(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Use Box<Private> for the sealed trait.",
        "Call new::<Private>() first",
        "ssh -i <private key> box",
        "Wrap it in `<private>` tags",
    ],
)
def test_code_that_resembles_a_private_tag_is_kept(text):
    assert redact(text) == text


HINTED = [
    "Remember this: log in to the dashboard as admin with {}",
    "{} is what I use to sign in",
    "Need the password? It is ({}), I think.",
    "auth=('svc', '{}')",
    "sqlcmd -U sa -P {}",
    "tar-like -p{} dump",
    "bob:{}@db.internal:5432",
    "Server=db;pw={};Encrypt=true",
    "https://hooks.acme.test/in/{}",
    "Accedi come ospite con {}",
    "Inicia sesión con {}",
    "Connecte-toi avec {}",
    "Melde dich mit {} an",
    "Pode logar com {}",
    "Inloggen kan met {}",
    "Zaloguj się przez {}",
    "{} ile giriş yap",
    "Для входа используй {}",
    "{}でログインする",
    "用{}登录后台",
    "{}로 로그인하세요",
    "سجل الدخول باستخدام {}",
    "{} से लॉगिन करें",
]
NAMES = [
    "OAuth2PasswordBearer",
    "Ec2InstanceMetadataCredentials",
    "TLS_AES_256_GCM_SHA384",
    "PBKDF2-SHA512",
    "x86_64-unknown-linux-gnu",
    "5.0.0-beta.19",
    "2026-03-02T09:07:01Z",
    "~/.ssh/id_ed25519_work",
    "LoginFormV2.tsx",
    "$DEPLOY_TOKEN2",
    "^[A-Za-z0-9]{12,}$",
    "4be91c07",
    "123e4567-e89b-12d3-a456-426614174000",
    f"commit {HEX}9a2feaa0",
    f"[the plan](https://docs.acme.test/d/{RANDOM}/edit)",
    f"request id {RANDOM[:16]}",
]


def generated(alphabet, count):
    rng = random.Random(alphabet)
    return ["".join(rng.choices(alphabet, k=rng.randint(12, 24))) for _ in range(count)]


@pytest.mark.parametrize("place", HINTED)
def test_a_random_value_near_any_hint_is_removed(place):
    assert redact(place.format(RANDOM[:12])) == place.format("[REDACTED]")


@pytest.mark.parametrize(
    "alphabet",
    [
        string.ascii_letters + string.digits,
        string.ascii_letters + string.digits + "!#$%&*+-_^",
        string.ascii_lowercase + string.digits,
        string.ascii_uppercase + string.digits,
    ],
)
def test_nearly_every_generated_password_is_removed_or_else_noticed(alphabet):
    values = generated(alphabet, 300)
    removed = [value for value in values if value[3:-3] not in redact(f"Sign in as ops, using {value} for now")]
    noticed = [value for value in values if holds_random_value(f"Always use {value} on staging")]
    assert len(removed) >= 0.96 * len(values)
    assert len(noticed) >= 0.85 * len(values)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_not_random_even_near_a_hint(name):
    text = f"The login test needs {name} now"
    assert redact(text) == text
    assert not holds_random_value(text)


def test_a_random_value_with_no_hint_stays_but_is_noticed():
    text = f"Always use {RANDOM[:12]} on staging"
    assert redact(text) == text
    assert holds_random_value(text)
    assert not holds_random_value(redact(f"Always log in with {RANDOM[:12]}"))


def test_a_hint_does_not_reach_across_a_paragraph():
    text = f"Fix the login page. {'Then tidy up a little. ' * 5}The sample is {RANDOM[:12]}"
    assert redact(text) == text


def test_redacting_any_mixture_twice_changes_nothing():
    rng = random.Random(1)
    pieces = [*PIECES, *HINTED, *NAMES, PASSWORD, HEX, PEM, "Box<Private>", *generated(RANDOM, 20)]
    for _ in range(500):
        once = redact(rng.choice(("", " ")).join(rng.choices(pieces, k=rng.randint(2, 12))))
        assert redact(once) == once
        assert not holds_secret(once)


@pytest.mark.parametrize("unit", [f"{RANDOM[:9]} ", f"key {HEX} ", "ab://", "a/b/", "aB1:", "x<Private>", "Ab-", "*"])
def test_time_grows_in_line_with_the_text(unit):
    def seconds(size):
        text = "login " + unit * (size // len(unit))
        start = time.process_time()
        holds_random_value(redact(text))
        return time.process_time() - start

    assert seconds(64_000) < 24 * seconds(8_000) + 0.1
