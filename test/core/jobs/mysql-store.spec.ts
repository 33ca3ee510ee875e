import { testStoreContract } from './store-contract.js';

describe('the contract of a job store, on MySQL', () => testStoreContract('mysql'));
