# OpenSSH as the host `box`. The account there is an ordinary user, and sees the same files as the command does.

write_server_config() {
  cat >"$scratch/sshd_config" <<END
ListenAddress 127.0.0.1:22
HostKey $scratch/host_key
AuthorizedKeysFile $scratch/client_key.pub
AuthenticationMethods publickey
UsePAM no
# The keys are below /tmp, which anyone can write to.
StrictModes no
# By default, sshd drops connections at random once ten are logging in.
MaxStartups 200
MaxSessions 200
Subsystem sftp internal-sftp
END
}

write_client_config() {
  echo "box $(cat "$scratch/host_key.pub")" >"$scratch/known_hosts"
  cat >"$scratch/ssh_config" <<END
BatchMode yes
UserKnownHostsFile $scratch/known_hosts

Host box
  HostName 127.0.0.1
  HostKeyAlias box
  User remote
  IdentityFile $scratch/client_key
  IdentitiesOnly yes
END
}

# ssh looks for its config in the home that /etc/passwd gives, and no variable can name another.
wrap_client() {
  local real
  real=$(PATH=$system_path command -v ssh)
  cat >"$scratch/bin/ssh" <<END
#!/bin/sh
exec $real -F $scratch/ssh_config "\$@"
END
  chmod +x "$scratch/bin/ssh"
}

start_engine() {
  export DEVHELP_TEST_REMOTE_HOME=$scratch/remote
  add_account remote "$DEVHELP_TEST_REMOTE_HOME"
  quietly ssh-keygen -t ed25519 -N '' -f "$scratch/host_key"
  quietly ssh-keygen -t ed25519 -N '' -f "$scratch/client_key"
  write_server_config
  write_client_config
  wrap_client
  mkdir /run/sshd
  start_daemon sshd /usr/sbin/sshd -D -e -f "$scratch/sshd_config"
  wait_for sshd ssh box true
}
