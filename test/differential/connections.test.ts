import { connections } from './casts/connections.ts';
import { describeCast } from './harness/suite.ts';

describeCast('connection commands', connections);

describeCast('connection commands behind a password', { ...connections, config: { requirepass: 'secret' } });
